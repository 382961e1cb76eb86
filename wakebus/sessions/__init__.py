"""Launching, connecting and stopping the processes that occupy seats."""
