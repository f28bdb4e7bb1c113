"""Tests that learn on one part of the rows and test on the rest."""
