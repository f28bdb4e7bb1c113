"""Tables: from data frames to pooled, typed columns, and from those to numbers."""
