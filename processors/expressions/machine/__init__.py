"""Turns the tables of the graph into machine code, which is kept for later runs."""
