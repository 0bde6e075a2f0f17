"""Estimates from the particle system, with intervals that allow for its biases."""
