"""The weight of a simulated event: the generator's, the scale factors, and their variations."""
