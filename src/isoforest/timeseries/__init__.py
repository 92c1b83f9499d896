"""Windows of events, and the seasons and trends of series."""
