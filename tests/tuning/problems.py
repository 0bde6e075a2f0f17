"""Small bounds whose optima are known."""

import numpy as np

INPUTS = ["component inequalities", "alive normalisation", "metric", "integrability", "occupancy"]


def cloning_only(A_C, b_C, **more):
    """Motion changes nothing, so M is A_C. A flat A_C is a diagonal."""
    q = len(b_C)
    if not isinstance(A_C[0], list):
        A_C = [[entry if i == j else 0 for j in range(q)] for i, entry in enumerate(A_C)]
    return {"A_C": A_C, "b_C": b_C, "A_K": np.eye(q, dtype=int).tolist(), "b_K": [0] * q, **more}


def with_moment(formula):
    return cloning_only([0], [formula])
