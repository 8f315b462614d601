"""Jet energy corrections and energy scales, and how they reach the MET."""
