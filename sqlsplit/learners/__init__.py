"""The algorithms, each a policy over the one grower."""
