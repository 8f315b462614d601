"""What users call of a declared search: its file, its events and the commands that take them."""
