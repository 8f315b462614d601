"""From the passing simulation to the trained folds of each model."""
