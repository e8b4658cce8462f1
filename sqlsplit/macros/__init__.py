"""The measures as macros for DuckDB and for dbt, which need no Python once they are written out."""
