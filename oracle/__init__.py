"""Slow, literal and rigorous: exact rationals, and enclosures at any precision."""

from yaglom.oracle.absorbing import absorption
from yaglom.oracle.checks.registry import check, statements
from yaglom.oracle.evolution import evolve
from yaglom.oracle.judging import judge
from yaglom.oracle.quasi_stationary import eigenfunction, qsd, qsds, stationary

__all__ = ["absorption", "check", "eigenfunction", "evolve", "judge", "qsd", "qsds", "statements", "stationary"]
