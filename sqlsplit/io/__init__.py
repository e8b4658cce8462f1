"""Reads data files. DuckDB splits them into cells, and this folder decides what the cells are."""
