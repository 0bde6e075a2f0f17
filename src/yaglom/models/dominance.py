"""Which classes carry a QSD, and which of them a start ends up in, once the classes are ranked by decay rate.

Ranks rise with the rate. Classes of one rank may have equal rates; where that matters, `confirm_tie` is asked, and
raises unless they do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from yaglom.models.chain import Chain
from yaglom.models.entries import Indices, Mask
from yaglom.models.errors import NoLimitError, NoQSDError, SeveralQSDsError
from yaglom.models.limits import MAX_RESULT_ENTRIES, refuse_above
from yaglom.models.queries import Start, read_count

ConfirmTie = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class Dominance:
    """What a start leads to.

    `slowest` marks the slowest classes that it reaches. `orders` gives, for each class, the most of them on one path
    from the start to that class, or −1 if there is no path. The mass there goes as tᵒʳᵈᵉʳ⁻¹ times their decay, so the
    limit is a mixture of the QSDs of `winners`, the slowest classes of the highest order.
    """

    slowest: Mask
    orders: Indices
    winners: list[int]


def carriers(chain: Chain, ranks: Indices, confirm_tie: ConfirmTie) -> list[int]:
    """The classes with an extreme QSD, slowest first: those that outlast every class below them."""
    classes, rank = chain.classes, ranks.tolist()
    starts, targets = classes.links.indptr.data, classes.links.indices.data
    slowest_from, carries = list(range(len(classes))), ~classes.fleeting
    for number in np.flatnonzero(np.diff(classes.links.indptr))[::-1].tolist():
        below = map(slowest_from.__getitem__, targets[starts[number] : starts[number + 1]])
        rival = min(below, key=rank.__getitem__)
        if rank[number] >= rank[rival]:
            if rank[number] == rank[rival] and carries[number]:
                confirm_tie(number, rival)
            slowest_from[number], carries[number] = rival, False
    found = np.flatnonzero(carries)
    return list(found[np.lexsort((classes.order[classes.starts[found]], ranks[found]))].tolist())


def only_carrier(chain: Chain, found: list[int]) -> int:
    if not found:
        raise no_qsd(chain, np.ones(len(chain.classes), dtype=bool))
    if len(found) > 1:
        raise SeveralQSDsError(
            f"this chain has {len(found)} extreme QSDs, reached from states {_examples(chain, found)}; "
            "give start= for the one that a start reaches, or list them with qsds"
        )
    return found[0]


def at_most(chain: Chain, found: list[int], most: int | None) -> list[int]:
    chosen = found if most is None else found[: read_count(most, "most")]
    refuse_above(MAX_RESULT_ENTRIES, len(chosen) * len(chain), f"entries in {len(chosen):,} QSDs (give most=)")
    return chosen


def alone(chain: Chain, carrier: int) -> Dominance:
    """What a start in a class with an extreme QSD leads to."""
    seeds = np.arange(len(chain.classes)) == carrier
    return Dominance(seeds, np.where(chain.classes.downstream(seeds), 1, -1), [carrier])


def closed_dominance(chain: Chain, start: Mask | None) -> Dominance:
    """The closed classes that a start reaches, or without a start the only one."""
    classes = chain.classes
    seeds = classes.closed if start is None else classes.holding(start)
    if not (classes.downstream(seeds) & classes.closed).any():
        where = "" if start is None else " from this start"
        raise NoQSDError(
            f"there is no stationary law{where}: the chain is killed in the end; qsd gives the law of survivors"
        )
    if start is None and seeds.sum() > 1:
        raise SeveralQSDsError(
            f"this chain has {seeds.sum()} closed classes, each with its own stationary law, which hold states "
            f"{_examples(chain, np.flatnonzero(seeds).tolist())}; give start="
        )
    return dominance(chain, np.where(classes.closed, 0, 1), seeds, known_tie)


def known_tie(_first: int, _second: int) -> None:
    """For ranks that are exact."""


def _examples(chain: Chain, numbers: list[int]) -> str:
    return chain.states.select(np.sort([chain.classes.members(number)[0] for number in numbers])).summary()


def dominance(chain: Chain, ranks: Indices, seeds: Mask, confirm_tie: ConfirmTie, forward: bool = True) -> Dominance:
    """For a start on the classes `seeds`. Going against the jumps gives the same for a function of the end state."""
    classes = chain.classes
    reached = classes.downstream(seeds) if forward else classes.upstream(seeds)
    if classes.fleeting[reached].all():
        raise no_qsd(chain, seeds)
    slowest = reached & (ranks == ranks[reached].min())
    first, *others = np.flatnonzero(slowest).tolist()
    for other in others:
        confirm_tie(first, other)
    orders = path_orders(chain, seeds, slowest, forward)
    return Dominance(slowest, orders, np.flatnonzero(slowest & (orders == orders.max())).tolist())


def path_orders(chain: Chain, seeds: Mask, counted: Mask, forward: bool = True) -> Indices:
    """For each class, the most `counted` classes on one path to it from `seeds`, or −1."""
    links = chain.classes.links if forward else chain.classes.links.T.tocsr()
    starts, targets, counts = links.indptr.data, links.indices.data, counted.tolist()
    orders = np.where(seeds, 0, -1).tolist()
    for number in range(len(orders)) if forward else reversed(range(len(orders))):
        if orders[number] >= 0:
            orders[number] += counts[number]
            for target in targets[starts[number] : starts[number + 1]]:
                orders[target] = max(orders[target], orders[number])
    return np.array(orders, dtype=np.int64)


def no_qsd(chain: Chain, seeds: Mask) -> NoQSDError:
    if not len(chain.classes):
        return NoQSDError("there is no QSD: every state is absorbing")
    if not seeds.any():
        return NoQSDError("there is no QSD from this start: it is absorbed already")
    steps = path_orders(chain, seeds, np.ones(len(seeds), dtype=bool)).max()
    where = "" if seeds.all() else " from this start"
    return NoQSDError(f"there is no QSD{where}: nobody survives, and all are dead by step {steps}")


def common_period(chain: Chain, numbers: list[int]) -> int:
    return math.lcm(*map(chain.classes.period, numbers))


def no_limit(period: int) -> NoLimitError:
    return NoLimitError(
        f"there is no limit from this start: the conditional law cycles, and repeats every {period} steps; "
        "the QSDs still exist, and qsds lists them"
    )


def starts_in_one_phase(chain: Chain, start: Mask, winners: list[int]) -> bool:
    """Whether the start misses a phase of the periodic class that holds it, so that it surely cycles."""
    if len(winners) > 1 or (chain.classes.of[start] != winners[0]).any():
        return False
    period, phases = chain.classes.phases(winners[0])
    return len(np.unique(phases[start[chain.classes.members(winners[0])]])) < period


def with_clock(chain: Chain, start: Start, leading: Dominance, period: int) -> tuple[Chain, Start, Dominance]:
    """The same question for the chain beside a clock that counts steps modulo `period`.

    State s at tick t is t·n + s. A time average of this chain's conditional law holds the limit along each tick.
    """
    size, reached = len(chain), chain.classes.states_in(leading.orders >= 0)
    rows = [chain.row(state) for state in reached.tolist()]
    refuse_above(
        MAX_RESULT_ENTRIES // 10,
        period * (size + sum(len(row.jumps) for row in rows)),
        f"entries, to follow a cycle of {period} steps,",
    )
    sources, targets, values = [], [], []
    kill = np.zeros(period * size, dtype=object)
    for tick in range(period):
        for state, row in zip(reached.tolist(), rows, strict=True):
            kill[tick * size + state] = row.kill
            for target, value in (*row.jumps.items(), (state, row.stay)):
                sources.append(tick * size + state)
                targets.append((tick + 1) % period * size + target)
                values.append(value)
    clocked = Chain.from_positions("discrete", period * size, sources, targets, values, kill)
    slowest = chain.classes.by_state(leading.slowest)
    ranks = np.where(clocked.classes.holding(np.tile(slowest, period)), 0, 1)
    begin = replace(start, size=len(clocked))
    return clocked, begin, dominance(clocked, ranks, clocked.classes.holding(begin.support), known_tie)
