"""Judges learners on held-out rows, and chooses among them."""
