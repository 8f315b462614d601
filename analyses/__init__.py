"""The searches that ship with rarefind, one package each."""
