"""How a statement of a text becomes a check: exact arguments, comparisons, verdicts and the registry."""
