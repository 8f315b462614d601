"""The benchmarks of declared searches, each run as ``python -m benchmarks.declared.NAME``."""
