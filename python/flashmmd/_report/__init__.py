"""Shows plain findings as text, as a web page or as a plot.

`findings.py` holds the input. `scaffold.py` has the parts of any report, and `page.py` fills them for
`compare`. `charts/` makes the plain data of `chart.py`, which `svg.py` and `figure.py` draw.
"""
