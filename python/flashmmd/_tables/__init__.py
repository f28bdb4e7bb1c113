"""Turns data frames into pooled, typed columns, and those into numbers."""
