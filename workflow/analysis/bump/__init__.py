"""The bump hunt: limits on peaks over a smooth function that is fitted to the data."""
