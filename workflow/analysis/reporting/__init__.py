"""The figures, tables and files that a declared search publishes."""
