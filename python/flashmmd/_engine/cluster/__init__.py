"""The engines' passes over all pairs, as pure jobs for the caller's executor."""
