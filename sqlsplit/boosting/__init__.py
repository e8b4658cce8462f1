"""Gradient boosting: rounds of trees, each grown on the errors of those before it. Start at `rounds.py`."""
