"""Histograms and samples to fits, limits and their statistical errors."""
