"""`compare`'s answer for the eye.

`charts/` turns a result into the plain data of `chart.py`. `figure.py` draws that with matplotlib, and
`svg.py` for the page, which therefore needs no matplotlib and leaves its text to the browser's fonts.
"""
