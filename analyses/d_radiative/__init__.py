"""The search for D+ -> gamma e+ nu."""
