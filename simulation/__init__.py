"""Drives Pythia 8 and Delphes, and stores their events as skims."""
