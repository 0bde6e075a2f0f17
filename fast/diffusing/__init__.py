"""The particle system for a diffusion, in time steps."""
