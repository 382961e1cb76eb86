"""Bringing a host's part of the bus up and down, by hand or under a service manager."""
