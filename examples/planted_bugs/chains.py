"""Questions about a chain, answered by textbook methods in decimals of many digits."""

from decimal import Decimal, localcontext
from functools import wraps

import numpy as np

from examples.planted_bugs.planting import planted

ONE = Decimal(1)


def with_digits(digits):
    def decorate(function):
        @wraps(function)
        def precise(bug, **given):
            with localcontext(prec=digits):
                return function(bug, **given)

        return precise

    return decorate


def read_rows(bug, chain):
    """The generator, or Q − I, as a dict for each row, and the killing."""
    rows, kill = [{} for _ in range(chain["states"])], [0] * chain["states"]
    for source, target, value in chain["transitions"]:
        if bug != "drops_small" or value > 1e-15:
            source, target = (target, source) if bug == "transposed" else (source, target)
            rows[source][target] = Decimal(value)
    for state, value in chain["kill"]:
        kill[state] = Decimal(value)
    for state, row in enumerate(rows):
        if chain["time"] == "discrete" and kill[state] > 0.5:
            # A double near 1 has lost the digits that the small entries still hold.
            kill[state] = 1 - sum(row.values())
        row.pop(state, None)
        row[state] = -sum(row.values()) - kill[state] * (bug != "no_killing") * ONE
        row[state] = Decimal(float(row[state])) if bug == "float_diagonal" else row[state]
    return rows, kill


def reachable(rows, state):
    found, waiting = {state}, [state]
    while waiting:
        waiting += (new := rows[waiting.pop()].keys() - found)
        found |= new
    return found


def transpose(rows):
    columns = [{} for _ in rows]
    for source, row in enumerate(rows):
        for target, value in row.items():
            columns[target][source] = value
    return columns


def classes(rows):
    """Each communicating class, with the other states that it leads to."""
    columns, left = transpose(rows), set(range(len(rows)))
    while left:
        ahead = reachable(rows, min(left))
        members = ahead & reachable(columns, min(left))
        left -= members
        yield sorted(members), sorted(ahead - members)


def solve(rows, states, source, shift=0):
    """The x on `states` with (A + shift)x + source = 0, by elimination. Vectors are dicts."""
    x = {state: source.get(state, 0) * ONE for state in states}
    rows = {i: {j: value + shift * (i == j) for j, value in rows[i].items() if j in x} for i in states}
    users = {j: set() for j in states}
    for i, row in rows.items():
        for j in row:
            users[j].add(i)
    for k in states:
        for i in (i for i in users[k] if i > k):
            factor = -rows[i].pop(k) / rows[k][k]
            x[i] += factor * x[k]
            for j in rows[k].keys() - {k}:
                rows[i][j] = rows[i].get(j, 0) + factor * rows[k][j]
                users[j].add(i)
    for k in reversed(states):
        x[k] = -(x[k] + sum(value * x[j] for j, value in rows[k].items() if j != k)) / rows[k][k]
    return x


def slowest_mode(bug, columns, members):
    """The decay and the left eigenvector of one class, by inverse iteration with Noda's shifts."""
    x, shift = dict.fromkeys(members, ONE), Decimal("-1e-400")
    for _ in range(2 if bug == "stops_early" else 1000):
        y = solve(columns, members, x, shift)
        ratios = [x[state] / y[state] for state in members]
        total, low, high = sum(y.values()), min(ratios), max(ratios)
        x = {state: mass / total for state, mass in y.items()}
        if high - low < min(abs(shift + low) / 10**35 + Decimal("1e-410"), low + 1):
            break
        shift += low * (1 - Decimal("1e-6"))
    return round(shift + low, 400) if abs(shift + low) < Decimal("1e-390") else shift + low, x


def extreme_qsds(bug, chain):
    """The decay rate and law of each, slowest first."""
    rows, is_discrete = read_rows(bug, chain)[0], chain["time"] == "discrete"
    columns = rows if bug == "right_vector" else transpose(rows)
    modes = [(*slowest_mode(bug, columns, members), later) for members, later in classes(rows)]
    for decay, x, later in sorted(modes, key=lambda mode: mode[0]):
        is_outlived = any(other <= decay and min(y) in later for other, y, _ in modes)
        if is_discrete and 1 - decay < Decimal("1e-300"):
            if bug == "keeps_the_doomed" and not later:
                yield Decimal("inf"), [x.get(state, 0) for state in range(len(rows))]
        elif not is_outlived or bug == "every_class":
            inflow = {j: sum(x.get(i, 0) * value for i, value in columns[j].items()) for j in later}
            x = x | ({} if bug == "own_class_only" or is_outlived else solve(columns, later, inflow, decay))
            total = sum(mass**2 for mass in x.values()).sqrt() if bug == "unit_length" else sum(x.values())
            rate = -(1 - decay).ln() if is_discrete and bug != "one_minus_survival" else decay
            yield rate, [x.get(state, 0) / total for state in range(len(rows))]


@planted(
    right_vector="The right eigenvector is taken for the left",
    unit_length="The vector keeps the Euclidean length 1 that an eigensolver gives it",
    one_minus_survival="The decay rate of a step is 1 − survival, not −log(survival)",
    normalised_rows="Each row is normalised, and the QSD is the stationary law of the result",
    no_killing="The diagonal leaves out the killing",
    stops_early="The iteration stops after two steps",
    float_diagonal="The diagonal is held as a double",
    absolute_accuracy="Entries are right to 1e-20, but not in relative terms",
    underflows="The answer is rounded to doubles",
)
@with_digits(450)
def qsd(bug, chain):
    rate, law = next(extreme_qsds(bug, chain))
    if bug == "normalised_rows" and chain["time"] == "discrete":
        kill = dict(chain["kill"])
        moves = [[i, j, value / (1 - kill.get(i, 0))] for i, j, value in chain["transitions"]]
        _, law = next(extreme_qsds(None, chain | {"transitions": moves, "kill": []}))
    law = [round(mass * ONE, 20) for mass in law] if bug == "absolute_accuracy" else law
    return {"decay_rate": float(rate) if bug == "underflows" else short(rate), "distribution": short(law)}


@planted(
    only_the_slowest="Only the slowest QSD is given",
    every_class="Every class has a QSD, even one that feeds a slower class",
    own_class_only="A QSD puts no mass on the states that its class leads to",
    keeps_the_doomed="A chain that is dead by a fixed step has a QSD",
    drops_small="A rate under 1e-15 is no transition",
)
@with_digits(450)
def qsds(bug, chain):
    found = list(extreme_qsds(bug, chain))[: 1 if bug == "only_the_slowest" else None]
    return {"decay_rates": [short(rate) for rate, _ in found], "distributions": [short(law) for _, law in found]}


@planted(
    transposed="The matrix is read by columns",
    jump_chain="The law of the chain of jumps is given, without the holding times",
    first_class="The class of state 0 is taken to be the closed one",
    float_diagonal="The diagonal is held as a double",
)
@with_digits(450)
def stationary(bug, chain):
    rows, _ = read_rows(bug, chain)
    first, *others = next(members for members, later in classes(rows) if not later or bug == "first_class")
    x = {first: ONE} | solve(transpose(rows), others, rows[first])
    x = {state: -mass * rows[state][state] for state, mass in x.items()} if bug == "jump_chain" else x
    total = sum(x.values())
    return {"distribution": short([x.get(state, 0) / total for state in range(len(rows))])}


@planted(
    last_step="The last step of a chain in discrete time is not counted",
    always_finite="The mean time is finite where the chain may never end",
    merged_ends="Being killed counts as ending in the first absorbing state",
    float_diagonal="The diagonal is held as a double",
)
@with_digits(450)
def absorption(bug, chain, absorbing):
    rows, kill = read_rows(bug, chain)
    states, columns = range(len(rows)), transpose(rows)
    closed = [members for members, later in classes(rows) if not later and not any(kill[i] for i in members)]
    transient = sorted(set(states).difference(*closed))
    endless = set().union(*(reachable(columns, members[0]) for members in closed if members[0] not in absorbing))

    def solved(source, elsewhere=None):
        x = solve(rows, transient, source)
        return short([x.get(state, int(state == elsewhere)) for state in states])

    step = bug == "last_step" and chain["time"] == "discrete"
    times = [max(Decimal(time) - step, 0) for time in solved(dict.fromkeys(states, 1))]
    entries = [dict(columns[end]) for end in absorbing]
    if bug == "merged_ends" and entries:
        entries[0] = {state: entries[0].get(state, 0) + kill[state] for state in states}
    return {
        "mean_time": ["inf" if state in endless and bug != "always_finite" else times[state] for state in states],
        "killed": solved(dict(enumerate(kill))),
        "probability": [solved(entry, end) for entry, end in zip(entries, absorbing, strict=True)],
    }


def transition_matrix(bug, chain, time):
    """Qᵗ, or exp(tA) by scaling and squaring."""
    rows, _ = read_rows(bug, chain)
    identity = np.eye(len(rows), dtype=object) * ONE
    A = np.array([[row.get(state, 0) * ONE for state in range(len(rows))] for row in rows])
    for state, rate in chain.get("branch", ()):
        A[state, state] += Decimal(rate) * {"branching_kills": -1, "two_newborns": 2}.get(bug, 1)
    if chain["time"] == "discrete":
        return np.linalg.matrix_power(identity + A, time + (bug == "extra_step")) * ONE
    A *= Decimal(time)
    if bug == "entrywise":
        return np.exp(A)
    squarings = 0 if bug == "short_series" else int(256 * abs(A).sum()).bit_length()
    total = term = identity
    for order in range(1, 25):
        term = term @ A / (order * 2**squarings)
        total = total + term
    return np.linalg.matrix_power(total, 2**squarings)


@planted(
    extra_step="One step too many is taken",
    conditions_each_start="The law is conditioned from each state, and then averaged over the start",
    entrywise="The exponential is taken of each entry",
    short_series="The exponential is 25 terms of its series, at any time",
    underflows="The law is normalised after rounding to doubles",
    float_diagonal="The diagonal is held as a double",
)
@with_digits(60)
def evolve(bug, chain, start, time):
    start, matrix = np.array(list(map(Decimal, start))), transition_matrix(bug, chain, time)
    mass = law = start @ matrix
    if bug == "conditions_each_start":
        law = start @ (matrix / matrix.sum(axis=1, keepdims=True))
    law = np.array([Decimal(float(value)) for value in law]) if bug == "underflows" else law
    return {"survival": short(mass.sum()), "distribution": short(list(law / law.sum()))}


@planted(
    on_measures="The semigroup acts on f from the right, as on a measure",
    conditioned="The result is divided by the total mass",
    branching_kills="Branching has the sign of killing",
    two_newborns="A birth adds two particles",
)
@with_digits(60)
def semigroup(bug, chain, time, f):
    matrix = transition_matrix(bug, chain, time)
    values = (matrix.T if bug == "on_measures" else matrix) @ np.array(list(map(Decimal, f)))
    return {"values": short(list(values / matrix.sum(axis=1) if bug == "conditioned" else values))}


def short(value):
    if isinstance(value, list):
        return list(map(short, value))
    return f"{value * ONE:.17e}" if value else 0
