"""From histograms to the channels of a pyhf workspace."""
