"""Runs of the gas: their reports and plots, and the swarm's own quasi-stationary law."""
