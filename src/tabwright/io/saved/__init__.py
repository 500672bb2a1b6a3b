"""The `.tabwright` file."""
