"""A quicker guess at a class's QSD for when floats can condition it: Newton's method, with residuals in balls."""

import contextlib
import math
import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import linalg as sparse_linalg

from yaglom.models.entries import Floats
from yaglom.oracle.balls import Real, working_bits
from yaglom.oracle.blocks import Block, Vector
from yaglom.oracle.inverse_iteration import Guess

_MOST_DENSE = 400
_LEAST_GAIN = 1e3


class Newton:
    """For x·(1 + g), with g = 0 at the pin, solve L·g − δθ = −(xB/x − θ), where −L generates the reversed chain."""

    def __init__(self, block: Block, x: Vector | None) -> None:
        self.block, self.size = block, block.size
        parts = list(block.chain.entries.jumps_from(block.members))
        sources, targets = (np.concatenate([part[side] for part in parts]) for side in (0, 1))
        logs = np.concatenate([np.log(p.values.mantissa) + p.values.exponent * math.log(2) for p in parts])
        inside = np.isin(targets, block.members)
        self.sources, self.targets = (np.searchsorted(block.members, ends[inside]) for ends in (sources, targets))
        self.log_rates = logs[inside]
        self.x = x

    def guess(self) -> Guess | None:
        # Whatever goes wrong in floats only costs the guess.
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(),
            contextlib.suppress(ArithmeticError, RuntimeError, ValueError),
        ):
            warnings.simplefilter("ignore")
            return self._refined(self.x or self._from_floats())
        return None

    def _matrix(self, values: Floats, diagonal: np.ndarray) -> Any:
        places = np.arange(self.size)
        ends = (np.append(self.targets, places), np.append(self.sources, places))
        return sparse.csc_array((np.append(-values, diagonal), ends), shape=(self.size, self.size))

    def _from_floats(self) -> Vector:
        transposed = self._matrix(np.exp(self.log_rates), np.array(self.block.diagonal, dtype=float))
        shift = -1e-12 * transposed.diagonal().max()
        _, vectors = sparse_linalg.eigs(transposed, 1, sigma=shift, v0=np.ones(self.size), maxiter=5, tol=1e-12)
        return [Real(value) for value in np.abs(vectors[:, 0]).tolist()]

    def _solver(self, matrix: Any, pin: int) -> Any:
        bordered = sparse.hstack([matrix[:, :pin], -np.ones((self.size, 1)), matrix[:, pin + 1 :]], format="csc")
        if self.size > _MOST_DENSE and bordered.nnz < self.size**2 / 16:
            return sparse_linalg.splu(bordered).solve
        factors = linalg.lu_factor(bordered.toarray())
        return lambda b, trans="N": linalg.lu_solve(factors, b, trans=int(trans == "T"))

    def _refined(self, x: Vector) -> Guess | None:
        logs = np.array([float(value.log()) for value in x])
        log_flows = self.log_rates + logs[self.sources] - logs[self.targets]
        flows, scale = np.exp(log_flows - log_flows.max()), Real(float(log_flows.max())).exp()
        matrix = self._matrix(flows, np.bincount(self.targets, flows, self.size))
        first = int(np.argmax(logs))
        solve = self._solver(matrix, first)
        occupation = solve(-1.0 * (np.arange(self.size) == first), trans="T")
        pin = first if occupation[first] > occupation.max() / 4 else int(np.argmax(occupation))
        if pin != first:
            solve = self._solver(matrix, pin)

        floor, previous = Real(2) ** (8 - working_bits()), Real("inf")
        while True:
            ratios = [image / value / scale for image, value in zip(self.block.image(x, True), x, strict=True)]
            residual = [(ratio - ratios[pin]).mid() for ratio in ratios]
            largest = max(map(abs, residual))
            if largest < floor * (1 + abs(ratios[pin].mid())) or largest == 0:
                break
            if not largest < previous / _LEAST_GAIN:
                return None
            change = solve(-np.array([float(value / largest) for value in residual]))
            change[pin] = 0
            x = [(value + value * largest * step).mid() for value, step in zip(x, change.tolist(), strict=True)]
            self.x, previous = x, largest
        times = solve(1 - (np.arange(self.size) == pin) / occupation[pin])
        times[pin] = 0
        return Guess(x, [(value * time / scale).mid() for value, time in zip(x, times.tolist(), strict=True)], pin)
