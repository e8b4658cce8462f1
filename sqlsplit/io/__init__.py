"""Files, frames and tables in, and files out. DuckDB splits a text file into cells, and this folder types them."""
