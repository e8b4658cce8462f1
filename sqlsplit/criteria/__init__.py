"""The one definition of each selection measure."""
