"""The models of a declared search: their rows, folds, scores and performance."""
