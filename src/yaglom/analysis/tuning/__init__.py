"""Tuning a drift bound or the gas. Floats propose each point, and the oracle re-checks it."""
