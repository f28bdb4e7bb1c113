"""Shows where two samples differ, and by how much."""
