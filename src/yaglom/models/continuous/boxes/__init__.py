"""Kernels on a box in two or three dimensions."""
