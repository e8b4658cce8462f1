"""From cells to each node's best split."""
