"""Exporting a fitted recipe as SQL."""
