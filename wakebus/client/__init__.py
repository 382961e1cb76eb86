"""`Bus`: mail, the board, job queues and the operator's calls."""
