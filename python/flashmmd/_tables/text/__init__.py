"""What a cell of text means: a number, a date, a blank or a category. It needs PyArrow."""
