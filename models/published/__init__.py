"""The four published methods, as parts that a recipe combines."""
