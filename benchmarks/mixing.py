"""Time the step counts against the oracle, and the whole certified search. Run it on an idle machine."""

import timeit
from functools import partial

from yaglom import fast, killed_walk, mixing, oracle


def best(job, repeats):
    job()
    return min(timeit.repeat(job, number=1, repeat=repeats))


if __name__ == "__main__":
    print("| Function | Sites of a killed walk | Fast, ms | Against the oracle |\n|---|---|---|---|")
    for name, size in (("block", 30), ("birkhoff", 30), ("true", 30), ("true", 100)):
        walk = killed_walk(size, "1/4", "1/4")
        quick, exact = (
            best(partial(getattr(side, f"{name}_mixing_steps"), walk, "1e-6"), repeats)
            for side, repeats in ((fast, 5), (oracle, 1))
        )
        print(f"| `{name}_mixing_steps` | {size} | {quick * 1000:.2g} | {exact / quick:,.0f}× |")
    print("\n| `mixing` on a killed walk | Search | Search and certificate |\n|---|---|---|")
    for size in (10, 100, 300):
        walk = killed_walk(size, "1/4", "1/4")
        times = (best(partial(mixing, walk, certify=certify), 1) for certify in (False, True))
        print(f"| {size} sites | " + " | ".join(f"{seconds:.2g} s" for seconds in times) + " |")
