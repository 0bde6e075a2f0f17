"""The particle system on chains and jump processes: against rebop, on two threads, and at the extremes of size."""

import sys
from functools import partial

import numpy as np
import rebop
from scipy import sparse
from timing import row, spell, table, timed

from yaglom import Chain, JumpProcess, fast
from yaglom.fast.arithmetic import compiled
from yaglom.fast.randomness import normal, replica_stream, seed_key


def line(up, down, kill):
    """A birth and death chain as (jump rates, killing)."""
    return sparse.diags_array([up[:-1], down[1:]], offsets=[1, -1], format="csr"), np.asarray(kill, dtype=float)


def walk(size):
    return line(np.ones(size), np.ones(size), np.isin(np.arange(size), [0, size - 1]))


def epidemic(size):
    infected = np.arange(1.0, size + 1)
    return line(1.5 * infected * (1 - infected / size) / 6, infected / 6, (infected == 1) / 6)


def softly_killed(size):
    return line(np.ones(size), np.ones(size), np.linspace(0.1, 1, size))


def random_graph(size):
    """A cycle with two more jumps from each state, and killing in two states."""
    generator, sources = np.random.default_rng(1), np.tile(np.arange(size), 3)
    targets = (sources + np.append(np.ones(size, int), generator.integers(2, size, 2 * size))) % size
    jumps = sparse.csr_array((10 ** generator.uniform(-2, 1, 3 * size), (sources, targets)))
    return jumps, 0.5 * (np.arange(size) < 2)


def simulate(model, count, until, replicas=1, threads=1, **options):
    """Fleming–Viot from particles spread evenly over the states."""
    chain = Chain.from_rates(*model)
    start = np.bincount(np.arange(count) * len(chain) // count, minlength=len(chain))
    return lambda: fast.particles(
        chain, start, count, count, until, replicas=replicas, seed=1, threads=threads, **options
    )


def events(model, count, until, replicas=1):
    """The number of jumps and deaths to expect, from the time that the particles spent in each state."""
    rates = model[0].sum(axis=1) + model[1]
    run = simulate(model, count, until, min(replicas, 100), observables={"rate": rates}, keep="averages")()
    return run.averages["rate"].mean() * count * until * replicas


def reactions(model, count):
    """The same system for rebop, all by mass action. Deaths that change no count are left out, to its advantage."""
    (jumps, kill), system = model, rebop.Gillespie()
    for source, target, rate in zip(*sparse.find(jumps), strict=True):
        system.add_reaction(rate, [f"S{source}"], [f"S{target}"])
    for source in np.flatnonzero(kill):
        for target in set(range(len(kill))) - {source}:
            system.add_reaction(kill[source] / (count - 1), [f"S{source}", f"S{target}"], [f"S{target}"] * 2)
    return system


def against_rebop(count=1000):
    """rebop gets the quicker of its sparse and dense modes. Its cost per event grows with the number of reactions."""
    table("Fleming–Viot, 20 states, 1000 particles", "rebop", "yaglom", "Ratio", "Mean state: rebop, yaglom, QSD")
    for name, model, until in [
        ("Walk, killed at both ends", walk(20), 10_000),
        ("SIS epidemic", epidemic(20), 10_000),
        ("Walk, killed in every state", softly_killed(20), 1500),
        ("Random graph, rates from 0.01 to 10", random_graph(20), 2000),
        ("Walk with drift towards the killing", line(np.ones(20), np.full(20, 1.5), np.arange(20) == 0), 5000),
    ]:
        system, start = reactions(model, count), {f"S{state}": count // 20 for state in range(20)}
        trials = {way: timed(partial(system.run, start, until / 50, 1, sparse=way), 1)[0] for way in (True, False)}
        theirs, result = timed(partial(system.run, start, until, 100, rng=1, sparse=min(trials, key=trials.get)), 1)
        ours, run = timed(simulate(model, count, np.linspace(0, until, 101)))
        laws = [np.array([result[name][20:].mean() for name in start]) / count, run.counts[0, 20:].mean(axis=0) / count]
        means = [law @ np.arange(20) for law in [*laws, fast.qsd(Chain.from_rates(*model)).distribution]]
        row(name, spell(theirs), spell(ours), f"{theirs / ours:.0f}×", ", ".join(f"{mean:.2f}" for mean in means))


def sizes():
    stiff = np.logspace(0, 6, 20)
    table("One thread", "Events", "Time", "An event")
    for name, model, count, until, replicas in [
        ("20 states, 10 particles × 10⁶ replicas", walk(20), 10, 1, 10**6),
        ("20 states, 1000 particles", walk(20), 1000, 10_000, 1),
        ("20 states, 10⁶ particles", walk(20), 10**6, 10, 1),
        ("10⁵ states, 10⁴ particles", walk(10**5), 10**4, 1000, 1),
        ("10⁵ states, 10⁶ particles", walk(10**5), 10**6, 10, 1),
        ("Rates from 1 to 10⁶, 1000 particles", line(stiff, stiff, np.full(20, 0.5)), 1000, 500, 1),
    ]:
        seconds, _ = timed(simulate(model, count, until, replicas), 2)
        total = events(model, count, until, replicas)
        row(name, f"{total:.2g}", spell(seconds), f"{seconds / total * 1e9:.1f} ns")
    process = JumpProcess.from_reactions({"X -> 2 X": 2, "X -> 0": 1, "2 X -> X": 0.02}, alive="X > 0")
    options = {"seed": 1, "observables": {"rate": "3*X + 0.02*X*(X - 1)"}}
    seconds, _ = timed(lambda: fast.particles(process, 50, 1000, 1000, 50, **options), 2)
    total = fast.particles(process, 50, 1000, 1000, 50, keep="averages", **options).averages["rate"].item() * 50_000
    row("Logistic `JumpProcess`, 1000 particles", f"{total:.2g}", spell(seconds), f"{seconds / total * 1e9:.1f} ns")


def second_thread():
    table("Replicas", "One thread", "Two threads", "Ratio")
    for name, count, until, replicas in [("1000 particles × 64", 1000, 1000, 64), ("10 particles × 10⁶", 10, 1, 10**6)]:
        one, two = (timed(simulate(walk(20), count, until, replicas, threads), 3)[0] for threads in (1, 2))
        row(name, spell(one), spell(two), f"{one / two:.2f}×")


@compiled
def fill_with_normals(key, values):
    stream = replica_stream(key, 0)
    for _ in range(10_000):
        for place in range(len(values)):
            values[place], stream = normal(stream)


def normals():
    table("A normal draw", "Time")
    values, generator = np.empty(1000), np.random.Generator(np.random.SFC64(1))
    for name, job in [
        ("yaglom", lambda: fill_with_normals(seed_key(1), values)),
        ("NumPy", lambda: [generator.standard_normal(out=values) for _ in range(10_000)]),
    ]:
        row(name, f"{timed(job)[0] * 100:.2f} ns")


if __name__ == "__main__":
    for part in (against_rebop, sizes, second_thread, normals):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
