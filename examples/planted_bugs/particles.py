"""The particle system by Gillespie's method, on a list of particles."""

import math
import random

from examples.planted_bugs.planting import planted
from yaglom.conformance import chain_arrays


@planted(
    copies_itself="The dead particle can be the one that is copied",
    copies_a_state="A resampling picks among the occupied states, not among the particles",
    copies_a_neighbour="A resampling always copies the next particle in the list",
    spares_the_newborn="A selection never removes the newborn",
    spares_the_parent="A selection never removes the parent",
    idle_resamplings="A resampling that changes no count is not counted",
    idle_selections="A selection that changes no count is not counted",
    early_selection="Selection begins one below n_max",
    late_resampling="Resampling begins one below n_min",
    overshoots="The first event past the end is carried out",
    mean_wait="Each wait is its mean",
    any_particle="The next event is given to any particle, whatever its rate",
    transposed="Rates are read by columns",
    small_is_zero="A total rate under 1e-12 ends the run",
    seeds_each_replica="Every replica starts from the seed",
    seeds_each_batch="Four batches of replicas start from one seed",
    fixed_seed="The seed is always 0",
    fast_jumps="Jumps are 5% too fast",
    slow_deaths="Killing is 5% too slow",
    fast_births="Branching is 5% too fast",
)
def particles(bug, chain, start, n_min, n_max, time, replicas, seed):
    jumps, kill, branch = (part.tolist() for part in chain_arrays(chain))
    jumps = zip(*jumps, strict=True) if bug == "transposed" else jumps
    jump_factor = 1.05 if bug == "fast_jumps" else 1
    kill_factor = 0.95 if bug == "slow_deaths" else 1
    branch_factor = 1.05 if bug == "fast_births" else 1
    rates = [
        [*(rate * jump_factor for rate in row), death * kill_factor, birth * branch_factor]
        for row, death, birth in zip(jumps, kill, branch, strict=True)
    ]
    n_max -= bug == "early_selection" and n_max > n_min
    n_min -= bug == "late_resampling" and n_min > 2
    generator, runs = random.Random(0 if bug == "fixed_seed" else seed), []
    for replica in range(replicas):
        if bug == "seeds_each_replica" or (bug == "seeds_each_batch" and replica % math.ceil(replicas / 4) == 0):
            generator.seed(seed)
        runs.append(run(bug, rates, start, n_min, n_max, time, generator))
    return dict(zip(("counts", "resamplings", "selections"), zip(*runs, strict=True), strict=True))


def run(bug, rates, start, n_min, n_max, time, generator):
    """A row of `rates` has the jumps to each state, then death, then birth."""
    states, totals = len(start), [sum(row) for row in rates]
    living = [state for state, count in enumerate(start) for _ in range(count)]
    resamplings = selections = 0
    while time > 0:
        weights = [totals[state] for state in living]
        if (total := sum(weights)) <= (1e-12 if bug == "small_is_zero" else 0):
            break
        time -= 1 / total if bug == "mean_wait" else generator.expovariate(total)
        if time < 0 and bug != "overshoots":
            break
        who = pick([weight > 0 for weight in weights] if bug == "any_particle" else weights, generator)
        state = living[who]
        event = pick(rates[state], generator)
        if event < states:
            living[who] = event
        elif event == states and len(living) > n_min:
            del living[who]
        elif event == states:
            others = living if bug == "copies_itself" else living[who + 1 :] + living[:who]
            others = sorted(set(others)) if bug == "copies_a_state" else others
            living[who] = others[0] if bug == "copies_a_neighbour" else generator.choice(others)
            resamplings += bug != "idle_resamplings" or living[who] != state
        else:
            living.append(state)
            if len(living) > n_max:
                spared = {"spares_the_newborn": len(living) - 1, "spares_the_parent": who}.get(bug)
                removed = living.pop(generator.choice([place for place in range(len(living)) if place != spared]))
                selections += bug != "idle_selections" or removed != state
    return [living.count(state) for state in range(states)], resamplings, selections


def pick(weights, generator):
    left = generator.random() * sum(weights)
    for place, weight in enumerate(weights):
        left -= weight
        if left < 0:
            return place
    return max(place for place, weight in enumerate(weights) if weight)
