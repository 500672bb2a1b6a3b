"""Steps that read what a cell holds beyond its label: quantities, lists and hierarchies."""
