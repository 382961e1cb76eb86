"""The board's keys as files in a folder."""
