"""The engine behind `max_pairs=`, which pairs only nearby rows and sees the rest through features."""
