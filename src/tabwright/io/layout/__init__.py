"""Finding the table in a grid of cells, among titles, headers and totals."""
