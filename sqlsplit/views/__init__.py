"""A model for people to read: as text, as tables and as drawings."""
