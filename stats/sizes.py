"""The largest problems that are taken on."""

MAX_BINS = 10_000
"""In a workspace. With an error for each bin, a fit's Hessian then fills 800 MB."""
MAX_TOYS = 1_000_000
"""For each hypothesis."""
