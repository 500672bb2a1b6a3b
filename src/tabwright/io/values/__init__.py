"""From one column of cells to typed values."""
