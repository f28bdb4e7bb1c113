"""Where two samples differ, and by how much."""
