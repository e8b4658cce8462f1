"""Finds the best splits in a histogram. Start at `best.py`."""
