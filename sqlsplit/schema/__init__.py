"""Columns, their types, and what follows from a type."""
