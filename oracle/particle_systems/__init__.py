"""The N_min–N_max particle system: its exact law on small chains, and a literal simulator."""
