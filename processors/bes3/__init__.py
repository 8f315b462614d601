"""BESIII tracks and showers: the DST reader and the double-tag reconstruction."""
