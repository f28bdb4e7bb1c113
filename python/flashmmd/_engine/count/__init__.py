"""The count engine, which bins the distances and counts the split pairs in each bin for every labelling."""
