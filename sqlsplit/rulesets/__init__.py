"""From a tree to a smaller set of rules, which may overlap and which vote."""
