"""Slow, literal and rigorous: exact rationals and enclosures at any precision."""
