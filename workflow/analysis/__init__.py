"""Declared searches: the declaration, and the stock stages that take it to a limit."""
