"""How well each model does on the events that it has not seen, and the report of that."""
