"""From a source to typed features and a label."""
