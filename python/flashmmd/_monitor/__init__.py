"""Asks whether a window of a stream is unusual for that stream. It starts in `monitor.py`.

cells -> slots (`fields.py`) -> a summary of fixed size (`summaries.py`) -> distances -> scores (`history.py`)
"""
