"""A finite Markov chain that can die."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from yaglom.models.classes import Classes, find_classes
from yaglom.models.entries import Entries, Indices, Mask, Row, Time
from yaglom.models.errors import InputError, SizeError
from yaglom.models.exact_input import as_array, exact_entries, has_exact_values, per_state
from yaglom.models.labels import Labels
from yaglom.models.limits import MAX_DENSE_STATES, MAX_STATES, MAX_TRANSITIONS, refuse_above
from yaglom.models.rationals import brief
lazy from yaglom.models.float_input import float_entries

States = int | Iterable[Hashable]
Moves = Mapping[Any, Any] | Iterable[tuple[Any, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """A chain in discrete or continuous time. Build one with a `from_` method or `explore`.

    Numbers may be floats, integers, fractions or strings such as "1/3" and "1e-400", and all are taken exactly.
    `kill` and `branch` may be one number, a value for each state, or a mapping from labels.
    `notes` say how a file was read.
    """

    time: Time
    states: Labels
    entries: Entries
    absorbing: Mask
    notes: tuple[str, ...] = ()

    @classmethod
    def from_rates(cls, R: Any, kill: Any = None, branch: Any = None, *, states: States | None = None) -> Self:
        """A continuous-time chain from a dense or sparse matrix of rates.

        With `kill`, the diagonal is ignored. Without it, a generator's row deficit is the rate of killing, and a
        matrix whose diagonal is all zero kills nothing.
        """
        return cls._from_matrix("continuous", R, kill, branch, states)

    @classmethod
    def from_probabilities(cls, Q: Any, kill: Any = None, *, states: States | None = None) -> Self:
        """A discrete-time chain from a dense or sparse matrix of one-step probabilities, by rows.

        Without `kill`, a row's deficit is its probability of killing. With it, an empty diagonal entry is the
        remainder. In a row of floats, a deficit within float rounding is zero.
        """
        return cls._from_matrix("discrete", Q, kill, None, states)

    @classmethod
    def from_transitions(
        cls,
        time: Time,
        states: States,
        transitions: Iterable[tuple[Any, Any, Any]],
        kill: Any = None,
        branch: Any = None,
    ) -> Self:
        """A chain from (from, to, value) triples of labels. Triples with the same ends add up."""
        labels = Labels(states)
        sources, targets, values = [], [], []
        for number, transition in enumerate(transitions):
            place = f"transitions[{number}]"
            try:
                source, target, value = transition
            except TypeError, ValueError:
                raise InputError(f"{place} must be (from, to, value), not {brief(transition)}") from None
            sources.append(labels.position(source, place))
            targets.append(labels.position(target, place))
            values.append(value)
        return cls.from_positions(time, labels, sources, targets, values, kill, branch)

    @classmethod
    def from_positions(
        cls,
        time: Time,
        states: States,
        sources: ArrayLike,
        targets: ArrayLike,
        values: Any,
        kill: Any = None,
        branch: Any = None,
    ) -> Self:
        """Like `from_transitions`, from three parallel lists in which states go by position."""
        labels = Labels(states)
        kill, branch = _checked_options(time, labels, kill, branch)
        refuse_above(MAX_TRANSITIONS, len(values), "transitions")
        rows, columns = np.asarray(sources, dtype=np.int64), np.asarray(targets, dtype=np.int64)
        if not rows.shape == columns.shape == (len(values),):
            raise InputError("sources, targets and values must be lists of one length")
        for number in np.flatnonzero((np.minimum(rows, columns) < 0) | (np.maximum(rows, columns) >= len(labels))):
            raise InputError(f"transitions[{number}]: a position is outside 0 to {len(labels) - 1}")
        if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
            matrix = sparse.coo_array((values, (rows, columns)), shape=(len(labels), len(labels)))
            if (values >= 0).all() and (time == "discrete" or (rows != columns).all()) and not has_exact_values(values):
                return cls._from_matrix(time, matrix, kill, branch, labels)
        return cls._assemble(time, labels, exact_entries(time, labels, rows, columns, values, kill, branch))

    @classmethod
    def explore(
        cls,
        moves: Callable[[Any], Moves],
        start: Hashable,
        *,
        time: Time = "continuous",
        kill: Callable[[Any], Any] | Any = None,
        branch: Callable[[Any], Any] | Any = None,
        max_states: int = 1_000_000,
    ) -> Self:
        """The chain on all states that `start` can reach.

        `moves(state)` gives a mapping, or pairs, from next states to rates or probabilities.
        Zero values are not followed. `kill` and `branch` may be functions of the state too.
        """
        states, positions = [start], {start: 0}
        sources, targets, values = [], [], []
        for source, state in enumerate(states):
            for target, value in _pairs(moves(state), state):
                if _is_zero(value) or (time == "continuous" and target == state):
                    continue
                if positions.setdefault(target, len(states)) == len(states):
                    states.append(target)
                sources.append(source)
                targets.append(positions[target])
                values.append(value)
            if len(states) > min(max_states, MAX_STATES):
                raise SizeError(
                    f"more than {min(max_states, MAX_STATES):,} states are reachable from {brief(start)}, "
                    f"such as {brief(states[-1])}; bound the model or raise max_states"
                )
        kills, branches = ([rule(state) for state in states] if callable(rule) else rule for rule in (kill, branch))
        return cls.from_positions(time, states, sources, targets, values, kills, branches)

    @classmethod
    def _from_matrix(cls, time: Time, matrix: Any, kill: Any, branch: Any, states: States | None) -> Self:
        if isinstance(matrix, Mapping) and not sparse.issparse(matrix):
            raise InputError("the matrix is a mapping; give it to Chain.from_transitions as (from, to, value) triples")
        if states is None and hasattr(matrix, "columns") and hasattr(matrix, "index"):
            states = list(matrix.index)
            if set(matrix.columns) == set(states):
                matrix = matrix[states]
        is_sparse = sparse.issparse(matrix)
        matrix = matrix if is_sparse else as_array(matrix, "the matrix")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"the matrix must be square, not of shape {matrix.shape}")
        size = matrix.shape[0]
        if is_sparse:
            refuse_above(MAX_STATES, size, "states")
            refuse_above(MAX_TRANSITIONS, matrix.nnz, "transitions")
            as_array(np.empty(0, dtype=matrix.dtype), "the matrix")
        else:
            refuse_above(MAX_DENSE_STATES, size, "states in a dense matrix")
        labels = Labels(size if states is None else states)
        if len(labels) != size:
            raise InputError(f"there are {len(labels)} labels for the {size} rows of the matrix")
        kill, branch = _checked_options(time, labels, kill, branch)
        if matrix.dtype != object and not has_exact_values(kill) and not has_exact_values(branch):
            return cls._assemble(time, labels, float_entries(time, labels, matrix, kill, branch))
        if is_sparse:
            sources, targets, values = sparse.find(matrix)
        else:
            sources, targets = np.nonzero(matrix != 0)
            values = matrix[sources, targets]
        return cls._assemble(time, labels, exact_entries(time, labels, sources, targets, values, kill, branch))

    @classmethod
    def _assemble(cls, time: Time, states: Labels, entries: Entries) -> Self:
        return cls(time, states, entries, ~(entries.moves | entries.kill.nonzero | entries.branch.nonzero))

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        return f"<Chain in {self.time} time: {len(self):,} states, {self.absorbing.sum():,} absorbing>"

    def row(self, position: int) -> Row:
        """The exact jumps (by position), self-loop, killing and branching of one state."""
        return self.entries.row(position)

    @property
    def is_discrete(self) -> bool:
        return self.time == "discrete"

    @property
    def branches(self) -> bool:
        return bool(np.count_nonzero(self.entries.branch.mantissa))

    @cached_property
    def live(self) -> Indices:
        """The positions of the states that are not absorbing."""
        return (~self.absorbing).nonzero()[0]

    @cached_property
    def live_states(self) -> Labels:
        return self.states.select(self.live)

    @cached_property
    def classes(self) -> Classes:
        """The communicating classes of the live states."""
        return find_classes(self.entries, self.absorbing, self.is_discrete)


def _pairs(outgoing: Any, state: Any) -> list[tuple[Any, Any]]:
    # Outside the `try`, so that an error in the caller's own generator keeps its traceback.
    given = outgoing.items() if isinstance(outgoing, Mapping) else outgoing
    pairs: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    try:
        return [(target, value) for target, value in pairs if hash(target) is not None]
    except TypeError, ValueError:
        raise InputError(
            f"moves({brief(state)}) must give a mapping or pairs from hashable states to values, not {brief(outgoing)}"
        ) from None


def _is_zero(value: Any) -> bool:
    return bool(value == 0) or (isinstance(value, str) and not value.partition("/")[0].strip(" +-0."))


def _checked_options(time: Time, states: Labels, kill: Any, branch: Any) -> tuple[Any, Any]:
    if time not in ("discrete", "continuous"):
        raise InputError(f"time must be 'discrete' or 'continuous', not {brief(time)}")
    if not states:
        raise InputError("the chain has no states")
    if time == "discrete" and branch is not None:
        raise InputError("branch is a rate, so it needs continuous time")
    return (
        None if kill is None else per_state(kill, states, "kill"),
        None if branch is None else per_state(branch, states, "branch"),
    )
