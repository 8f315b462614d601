"""The largest problems that are taken on. Each of them fits into 4 GB."""

MAX_BINS = 10_000
"""In a workspace."""
MAX_PARAMETERS = 4_000
"""In a workspace. A fit holds several matrices with a number for each pair of them."""
MAX_MODEL_CELLS = 5_000_000
"""Modifiers x samples x bins, for each of which pyhf keeps numbers."""
MAX_DERIVATIVE_CELLS = 30_000_000
"""Modifiers x those of them that act bin by bin x bins: the terms of a Hessian."""
MAX_TOYS = 1_000_000
"""For each hypothesis."""
