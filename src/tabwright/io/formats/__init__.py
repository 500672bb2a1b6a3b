"""From a file's bytes to cells: one module for each format."""
