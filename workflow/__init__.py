"""The command line, dataset JSON, executors, the stage store and the report."""
