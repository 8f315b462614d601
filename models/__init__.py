"""Arrays to trained models to scores: networks, the boosted baseline and one training loop."""
