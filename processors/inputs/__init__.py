"""Any event file, or coffea's events, as the columns that expressions name."""
