"""Grows trees a level at a time: `histogram`, then `best_splits`, then `route`. Start at `grower.py`."""
