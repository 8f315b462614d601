"""Reads what users write, checks it, and builds the graph that computes it."""
