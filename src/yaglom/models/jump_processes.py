"""A Markov process on vectors of integers, with no bound on them, that branches and dies."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.exact_input import as_array
from yaglom.models.expressions import Expression, Step, read_expression, read_float
from yaglom.models.fields import Field, coordinate_names
from yaglom.models.labels import Labels
from yaglom.models.limits import MAX_JUMP_KINDS, MAX_REACTION_ORDER, refuse_above
from yaglom.models.queries import read_count
from yaglom.models.rationals import brief

_TERM = re.compile(r"\s*(\d{1,9})?\s*\*?\s*([^\W\d]\w*)\s*")


class JumpProcess:
    """The state x jumps to x + `changes[k]` at the rate `rates(x)[k]`.

    A particle dies at rate `kill`, and on jumping to a state where `alive` is false. It branches at rate `branch`.
    Each of these is a function of x, which it gets as an array of integers, or a number or a formula in the `names`
    of the coordinates; `rates` then is a list of them. A particle with over `max_events` events between two records
    is taken to explode.
    """

    def __init__(
        self,
        changes: Any,
        rates: Any,
        *,
        kill: Any = 0,
        branch: Any = 0,
        alive: Any = 1,
        names: Iterable[str] | None = None,
        max_events: int = 100_000_000,
    ) -> None:
        self.changes = _read_changes(changes)
        self.dim = self.changes.shape[1]
        self.names, self._are_named = _read_names(names, self.dim), names is not None
        self.max_events = read_count(max_events, "max_events")
        self.rates = self.field(rates, "rates", len(self.changes))
        self.kill, self.branch = self.field(kill, "kill"), self.field(branch, "branch")
        self.alive = self.field(alive, "alive")
        self.jump_names = [f"rates[{index}]" for index in range(len(self.changes))]
        self._are_counts = False
        for rate in (self.kill, self.branch):
            if rate.constant is not None and rate.constant < 0:
                raise InputError(f"{rate.name} is {rate.constant:g}; a rate must be at least 0")

    @classmethod
    def from_reactions(cls, reactions: Any, *, species: Iterable[str] | None = None, **options: Any) -> Self:
        """From a mapping, or pairs, such as {"S + I -> 2 I": 0.01, "I -> 0": "I / (1 + I)"}.

        A number k means mass action: "2 A + B -> C" happens at the rate k·A·(A − 1)·B. A formula in the species is
        the whole rate, wherever the reactants are there. `species` sets the order of the coordinates, which otherwise
        is that of first mention. The other options are those of `JumpProcess`.
        """
        try:
            pairs = [(text, rate) for text, rate in (reactions.items() if hasattr(reactions, "items") else reactions)]
        except TypeError, ValueError:
            raise InputError(f"reactions must map texts such as 'A -> B' to rates, not {brief(reactions)}") from None
        sides = [_read_reaction(text) for text, _ in pairs]
        mentioned = dict.fromkeys(name for both in sides for side in both for name in side)
        names = _read_names(mentioned if species is None else species, None)
        for name in mentioned:
            if names.find(name) is None:
                raise InputError(f"the reactions use {name}, which is not among the species {names.summary()}")
        refuse_above(MAX_JUMP_KINDS, max(len(pairs), len(names)), "reactions or species")
        places = [f"the rate of {brief(text)}" for text, _ in pairs]
        changes = [[made[name] - used[name] for name in names] for used, made in sides]
        rates = [
            _reaction_rate(rate, used, names, place)
            for (_, rate), (used, _), place in zip(pairs, sides, places, strict=True)
        ]
        process = cls(changes, rates, names=names, **options)
        process.jump_names, process._are_counts = places, True
        return process

    def field(self, given: Any, name: str, size: int | None = None) -> Field:
        """A function of the state, in whose formulas the `names` may stand for the coordinates."""
        if not self._are_named or callable(given):
            return Field.read(given, name, self.dim, size)
        if isinstance(given, list | tuple | np.ndarray):
            given = [self._in_coordinates(part, f"{name}[{index}]") for index, part in enumerate(given)]
            return Field.read(given, name, self.dim, size)
        return Field.read(self._in_coordinates(given, name), name, self.dim, size)

    def _in_coordinates(self, given: Any, place: str) -> Expression:
        pairs = zip(self.names, coordinate_names(self.dim), strict=True)
        return _formula(given, self.names, place).given({name: Expression((Step("name", x),)) for name, x in pairs})

    def contains(self, points: Any) -> Any:
        """For each row of `points`, whether a particle can be alive there."""
        is_possible = (points >= 0).all(axis=1) | (not self._are_counts)
        return is_possible & (self.alive.on(points if self.alive.function else points.astype(float)) != 0)

    def __repr__(self) -> str:
        return f"<JumpProcess on ({', '.join(self.names[:8])}{', ...' * (self.dim > 8)}): {len(self.changes):,} jumps>"


def _read_changes(changes: Any) -> Any:
    array = as_array(changes, "changes")
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"changes must have a row of whole numbers for each kind of jump, not shape {array.shape}")
    refuse_above(MAX_JUMP_KINDS, max(array.shape), "kinds of jump or coordinates")
    if array.dtype.kind not in "iuf" or not ((array == np.floor(array)) & (np.abs(array) < 2**53)).all():
        raise InputError(f"changes must be whole numbers below 2^53, not {brief(changes)}")
    return array.astype(np.int64, order="C").reshape(len(array), -1)


def _read_names(names: Any, dim: int | None) -> Labels:
    if names is None and dim is not None:
        return Labels(list("xyz")[:dim] if dim <= 3 else coordinate_names(dim))
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name, count in Counter(map(str, listed)).items():
        if count > 1 or name not in listed or not name.isidentifier():
            raise InputError(f"the names of the coordinates must be distinct words, unlike {brief(name)}")
    if dim is not None and len(listed) != dim:
        raise InputError(f"there are {len(listed)} names for {dim} coordinates")
    return Labels(listed)


def _formula(given: Any, names: Labels, place: str) -> Expression:
    formula = read_expression(given, place)
    for unknown in sorted(name for name in formula.names if names.find(name) is None):
        raise InputError(f"{place}: {brief(formula.text)} uses {unknown}, which is not one of {names.summary()}")
    return formula


def _read_reaction(text: Any) -> tuple[Counter[str], Counter[str]]:
    sides = re.split("->|→", text) if isinstance(text, str) else []
    if len(sides) != 2:
        raise InputError(f"the reaction {brief(text)} must have one arrow, as in 'A + B -> 2 C'")
    counted: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for side, counts in zip(sides, counted, strict=True):
        for term in [] if side.strip() in ("", "0", "∅") else side.split("+"):
            if not (found := _TERM.fullmatch(term)):
                raise InputError(
                    f"the reaction {brief(text)}: {brief(term.strip())} is not a term such as 'A' or '2 A'"
                )
            counts[found[2]] += int(found[1] or 1)
    return counted


def _reaction_rate(given: Any, used: Mapping[str, int], names: Labels, place: str) -> Expression:
    if callable(given):
        raise InputError(f"{place} must be a number or a formula; for a function, use JumpProcess(changes, rates)")
    rate = _formula(given, names, place)
    if rate.names:
        factors = [f"({name} >= {count})" for name, count in used.items()]
    elif read_float(rate, place) < 0:
        raise InputError(f"{place} is {rate.text}; a rate must be at least 0")
    else:
        refuse_above(MAX_REACTION_ORDER, sum(used.values()), "reactants under mass action")
        factors = [f"({name} - {k})" if k else name for name, count in used.items() for k in range(count)]
    if not factors:
        return rate
    return Expression((*rate.steps, *read_expression("*".join(factors), place).steps, Step("*")), rate.text)
