"""From a raw table and the user's options to a dataset, its test set and a planned recipe."""
