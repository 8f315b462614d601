"""Limits on a peak over a smooth function whose parameters are fitted to the same spectrum."""
