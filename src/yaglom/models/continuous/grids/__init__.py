"""Diffusions as chains on Cartesian grids."""
