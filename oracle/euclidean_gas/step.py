"""One step: measure, clone, move, and then test the boundary."""

from typing import Any

import numpy as np

from yaglom.models.entries import Floats, Mask
from yaglom.models.gas import Gas
from yaglom.models.gas_steps import Cloning, Companions, Draws, GasStep, read_companions, read_draws, read_state
from yaglom.oracle.euclidean_gas import cloning
from yaglom.oracle.euclidean_gas.motion import move


def clone(gas: Gas, x: Floats, v: Floats, alive: Mask, companions: Companions, draws: Draws) -> Cloning:
    b, c = companions
    r = cloning.reward(gas, x, v, alive)
    s = cloning.separation(gas, x, v, alive, b)
    f = cloning.fitness(gas, r, s, alive)
    p = cloning.clone_probability(gas, f, alive, c)
    will_clone = draws.u_gate < p
    y = cloning.clone_positions(gas, x, c, will_clone, draws.zeta)
    w = cloning.collide(gas, v, cloning.collision_groups(c, will_clone))
    return Cloning(companions, r, s, f, p, will_clone, y, w)


def gas_step(gas: Gas, x: Any, v: Any, draws: Any, companions: Any = None) -> GasStep:
    """The step from positions x and velocities v, both of shape (N, d), that these `Draws` lead to.

    A walker is alive if it is in the box, and a state with fewer than two alive is the cemetery, which stays as it is.
    `companions`, a pair of index arrays for diversity and for cloning, takes the place of `u_div` and `u_clone`.
    """
    x, v = read_state(gas, x, v)
    draws, alive = read_draws(draws, *x.shape), gas.contains(x)
    if (unchanged := GasStep(x, v, alive, None)).is_cemetery:
        return unchanged
    # The stages name the walker whose numbers overflow.
    with np.errstate(over="ignore", invalid="ignore"):
        if companions is None:
            companions = cloning.choose_companions(gas, x, v, alive, draws.u_div, draws.u_clone)
        cloned = clone(gas, x, v, alive, read_companions(companions, alive), draws)
        x, v = move(gas, cloned.y, cloned.w, draws.xi, draws.chi)
    return GasStep(x, v, gas.contains(x), cloned)
