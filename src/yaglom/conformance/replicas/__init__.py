"""Judging a random implementation: its replicas of the particle system against the oracle's exact law."""
