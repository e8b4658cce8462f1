"""Which columns matter, and why."""
