"""Scores a model that is too large to write out, by leading each row through tables of its nodes."""
