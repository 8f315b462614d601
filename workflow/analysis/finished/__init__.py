"""What ``rarefind apply`` and ``rarefind export`` do with the run of a declared search."""
