"""The fitted model that users hold, and how it is stored."""
