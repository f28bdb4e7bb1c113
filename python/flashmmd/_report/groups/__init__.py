"""Shows what `compare_groups` found, as text, as a web page or as a plot."""
