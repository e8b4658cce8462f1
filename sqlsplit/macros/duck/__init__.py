"""What the macros need written for DuckDB alone."""
