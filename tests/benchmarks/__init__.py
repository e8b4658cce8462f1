"""Times sqlsplit beside its peers. Run `make bench`."""
