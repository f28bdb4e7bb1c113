"""Readers for the files that people save. They return the two samples that `compare` takes."""
