"""Each module here turns findings into one kind of chart."""
