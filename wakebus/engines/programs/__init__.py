"""One module per engine. Each names its `Engine` subclass `ENGINE`."""
