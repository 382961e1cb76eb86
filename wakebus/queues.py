"""The job queues' part of `Bus`."""

from wakebus.link import Link


class Queues:
    link: Link
