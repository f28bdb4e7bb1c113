"""A module for each kind of plot."""
