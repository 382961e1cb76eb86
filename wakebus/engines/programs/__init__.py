"""One module per engine, which names its `Engine` subclass `ENGINE`, and those modules' parts."""
