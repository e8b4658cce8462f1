"""What a split is to improve, and the measures that `rank` reports."""
