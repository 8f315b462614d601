"""The searches for Z' -> tau tau and W' -> tau nu."""
