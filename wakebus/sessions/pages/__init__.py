"""Pages: what a person is told through `notify`."""
