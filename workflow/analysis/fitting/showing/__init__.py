"""The figures, tables and sentences that show the results of a fit."""
