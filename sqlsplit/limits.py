"""The largest inputs that sqlsplit accepts."""

CLASSES = 1_000
CATEGORIES = 100_000
FEATURES = 5_000
DEPTH = 2_000
BINS = 65_535
ROWS = 10**12
MODEL_BYTES = 2**30
