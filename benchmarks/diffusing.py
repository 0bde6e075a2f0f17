"""The particle system on diffusions: against the `particles` library, on other models and sizes, and its bias."""

import math
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.special import jn_zeros
from timing import row, spell, table, timed

from yaglom import Ball, Box, Diffusion, Ellipsoid, Region, fast

DISC, DISC_RATE, SQUARE = Diffusion(Ball()), jn_zeros(0, 1)[0] ** 2 / 2, [(-1, 1)] * 2
DT = 1e-3


def simulate(model, count, steps, replicas=1, threads=1, dt=DT):
    """Fleming–Viot from the origin. The job gives each replica's decay rate over the second half of the time."""
    start, times = [0] * model.dim, [steps * dt / 2, steps * dt]
    options = {"dt": dt, "replicas": replicas, "seed": 1, "threads": threads, "keep": ()}
    return lambda: -np.diff(fast.particles(model, start, count, count, times, **options).log_weight)[:, 0] / times[0]


def peer(count, steps):
    """As its users would write it: the disc is tested at grid times, and the library decides when to resample."""
    import particles

    class Disc(particles.FeynmanKac):
        def M0(self, N):
            return self.M(0, np.zeros((N, 2)))

        def M(self, t, xp):
            return xp + math.sqrt(DT) * rng.standard_normal(xp.shape)

        def logG(self, t, xp, x):
            return np.where(x[:, 0] ** 2 + x[:, 1] ** 2 < 1, 0.0, -np.inf)

    rng, smc = np.random.default_rng(1), particles.SMC(fk=Disc(steps), N=count)
    smc.run()
    return (smc.summaries.logLts[steps // 2 - 1] - smc.logLt) / (steps * DT / 2)


def against_peer():
    count, steps = 10_000, 2000
    table("Disc, 10^4 particles", "A particle-step", "Speed-up", f"Decay rate (exact {DISC_RATE:.3f})")
    slow, rate = timed(lambda: peer(count, steps), 3)
    row("`particles`, no bridge", f"{slow / count / steps * 1e9:.1f} ns", "", f"{rate:.3f}")
    for threads in (1, 2):
        seconds, rates = timed(simulate(DISC, count, steps, 4, threads), 3)
        each = f"{seconds / 4 / count / steps * 1e9:.1f} ns"
        row(f"yaglom, 4 replicas, threads={threads}", each, f"{4 * slow / seconds:.1f}×", f"{rates.mean():.3f}")


def models():
    table("Model, 10^4 particles on one thread", "A particle-step")
    for name, model in {
        "Square": Diffusion(Box(SQUARE)),
        "Ellipse": Diffusion(Ellipsoid([1, 2])),
        "Disc by distance": Diffusion(Region(SQUARE, distance="1 - sqrt(x^2 + y^2)")),
        "Disc by level": Diffusion(Region(SQUARE, level="1 - x^2 - y^2")),
        "Disc, drift as formulas": Diffusion(Ball(), ["y - x", "-x - y"]),
        "Disc, drift function giving a tuple": Diffusion(Ball(), lambda x: (x[1] - x[0], -x[0] - x[1])),
        "Disc, drift function giving an array": Diffusion(Ball(), lambda x: -x),
        "Disc, killing and branching as formulas": Diffusion(Ball(), kill="1 + x^2", branch="2 + y"),
    }.items():
        row(name, f"{timed(simulate(model, 10_000, 1000), 1)[0] * 100:.1f} ns")


def sizes():
    table("Disc", "Steps", "Threads", "Time", "A particle-step")
    for count, replicas, steps, threads in [(10, 10**6, 20, 1), (10, 10**6, 20, 2), (10**6, 1, 100, 1)]:
        seconds = timed(simulate(DISC, count, steps, replicas, threads, dt=0.01), 1)[0]
        each = f"{seconds / count / replicas / steps * 1e9:.1f} ns"
        row(f"{count:,} particles × {replicas:,}", steps, threads, spell(seconds), each)


def _peak(rates):
    start = np.random.default_rng(1).uniform(-0.7, 0.7, (10**7, 2))
    fast.particles(Diffusion(Ball(), kill=rates, branch=rates), start, 10**7, 10**7, 0.03, dt=0.01, seed=1)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def memory():
    table("10^7 particles in a disc, their start and final positions included", "Peak memory of the process")
    for name, rates in {"No rates": 0, "Killing and branching that vary": "1 + x"}.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            row(name, f"{pool.submit(_peak, rates).result():.0f} MiB")


def bias():
    steps = (0.08, 0.04, 0.02, 0.01)
    table("Error in the decay rate", "Exact", *(f"dt = {dt}" for dt in steps))
    for name, model, exact in [
        ("Disc", DISC, DISC_RATE),
        ("Ellipse with semi-axes 2 and 1", Diffusion(Ellipsoid([2, 1])), 3.5667266 / 2),
        ("Drift −x between ±1/√2", Diffusion(Box(("-sqrt(1/2)", "sqrt(1/2)")), "-x"), 2),
    ]:
        errors = [simulate(model, 50_000, round(12 / dt), 16, None, dt)() - exact for dt in steps]
        row(name, f"{exact:.4f}", *(f"{error.mean():+.4f} ± {error.std(ddof=1) / 4:.4f}" for error in errors))


if __name__ == "__main__":
    for part in (against_peer, models, sizes, memory, bias):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
