"""Turns each feature's values into small whole numbers."""
