"""Python functions of awkward arrays that stand for expressions."""
