"""From typed features to counts by node, feature, value and class."""
