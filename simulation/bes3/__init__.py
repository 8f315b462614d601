"""A generator and a parameterised detector for BESIII at the psi(3770)."""
