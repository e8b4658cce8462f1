"""What the default learners do to the columns of an untidy table before they grow. Start at `prepare.py`."""
