"""Grows trees level by level."""
