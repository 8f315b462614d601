"""What checked expressions compute: numbers, lists and objects, as a graph with shared nodes."""
