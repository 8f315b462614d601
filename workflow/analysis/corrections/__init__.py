"""Triggers, masks, event weights, corrections and their systematic variations."""
