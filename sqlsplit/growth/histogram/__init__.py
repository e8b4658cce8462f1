"""Sums the rows by node, feature and value. Start at `counting.py`."""
