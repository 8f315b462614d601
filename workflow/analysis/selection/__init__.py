"""The coffea processor of a declared search: cuts, regions, blinding and histograms."""
