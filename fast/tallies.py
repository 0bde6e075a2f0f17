"""The counts that every loop for the N_min–N_max system records."""

import math

from yaglom.fast.arithmetic import inlined
from yaglom.models.particle_requests import Records


@inlined
def write_tallies(
    rows: Records, replica: int, record: int, size: int, resamplings: int, selections: int, n_min: int, n_max: int
) -> None:
    rows.sizes[replica, record] = size
    rows.resamplings[replica, record] = resamplings
    rows.selections[replica, record] = selections
    rows.log_weight[replica, record] = resamplings * math.log1p(-1 / n_min) + selections * math.log1p(1 / n_max)
