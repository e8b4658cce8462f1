"""The query that grows a tree: coding, growth, pruning, and the model table."""
