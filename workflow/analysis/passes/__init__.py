"""Runs a task over all chunks of the datasets, on any executor and resumably."""
