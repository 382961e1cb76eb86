"""One small program for each queue that benchmarks/queues.py compares. See protocol.py."""
