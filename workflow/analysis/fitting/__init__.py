"""The likelihood of a declared search, and the limits and significances that it gives."""
