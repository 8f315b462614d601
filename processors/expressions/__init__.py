"""The expression language of declared searches: parsed, checked against a file, and compiled."""
