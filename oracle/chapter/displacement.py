"""What a bound on one step's displacement does to the position variance."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from yaglom.models.errors import InputError
from yaglom.models.limits import refuse_above
from yaglom.models.rationals import ZERO, Rational
from yaglom.models.verdicts import Comparison
from yaglom.oracle.chapter.swarms import AliveByState, Swarms, Walkers, WalkerSet, indicators, mean_energy, variance
from yaglom.oracle.checks.arguments import (
    Array,
    Flags,
    Grouped,
    Kernel,
    Points,
    Probabilities,
    Scalar,
    exact_arguments,
    given_together,
)
from yaglom.oracle.checks.comparisons import all_of, at_most, exactly_when, is_true
from yaglom.oracle.checks.limits import MAX_KERNEL_STATES
from yaglom.oracle.checks.matrices import squared_norms
from yaglom.oracle.checks.premises import contracting, nonnegative, positive, probability, require, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Hypotheses, Statement


def variance_bound(V_x: Array | Rational, theta: Rational, D_h_squared: Rational) -> Array | Rational:
    return (1 + theta) * V_x + (1 + 1 / theta) * D_h_squared


@exact_arguments
def capped_displacement_bound(V_x: Scalar, theta: Scalar, h: Scalar, v_max: Scalar) -> Rational:
    """The most that the position variance can be after a step in which nobody moves farther than h v_max."""
    require({"theta > 0": positive(theta), "V_x, h, v_max >= 0": nonnegative(V_x, h, v_max)})
    return variance_bound(V_x, theta, h**2 * v_max**2)


def no_longer_than(vectors: Array, length: Rational, among: Array | bool = True) -> Comparison:
    """The sides are squares, which keeps them rational."""
    return all_of(nonnegative(length), at_most(np.where(among, squared_norms(vectors), ZERO), length**2))


@statement(
    "lem-convergence-capped-displacement", "lemma", "Capped motion and the loss of walkers", capped_displacement_bound
)
def capped_displacement(
    x: Walkers,
    Delta: Walkers,
    h: Scalar,
    v_max: Scalar,
    theta: Scalar,
    v: Walkers | None = None,
    A: WalkerSet | None = None,
    B: WalkerSet | None = None,
    Delta_2: Grouped[Walkers] = None,
    h_2: Grouped[Scalar] = None,
) -> Statement:
    """The walkers B of A survive a move by Delta and leave with velocities v. Their moments stay bounded.

    A is everybody and B is A unless given. `Delta_2` is a second move that takes `h_2` of the time h.
    """
    before = indicators(A, len(x))
    after = before if B is None else indicators(B, len(x))
    moves = [(Delta, h - h_2), (Delta_2, h_2)] if given_together(Delta_2=Delta_2, h_2=h_2) else [(Delta, h)]

    def conclusions() -> Claims:
        moved = x + sum(move for move, _ in moves)
        bound = capped_displacement_bound(variance(x, before), theta, h, v_max)
        claims = {"position variance": at_most(variance(moved, after), bound)}
        if v is not None:
            claims["velocity variance"] = at_most(variance(v, after), v_max**2)
            claims["energy of the mean velocity"] = at_most(mean_energy(v, after), v_max**2)
        return claims

    hypotheses: Hypotheses = {
        "h > 0": positive(h),
        "theta > 0": positive(theta),
        "nobody is revived": at_most(after, before),
        "|Delta| <= h v_max": all_of(*(no_longer_than(move, time * v_max, after) for move, time in moves)),
    }
    if v is not None:
        hypotheses["|v| <= v_max"] = no_longer_than(v, v_max, after)
    return Statement(hypotheses, conclusions)


def gaussian_mean(quadratic: Callable[[Array], Rational], centre: Array, noise_variance: Rational) -> Rational:
    """The mean of a quadratic function under independent noise on each coordinate, from its second differences."""
    value = quadratic(centre)
    if not noise_variance:
        return value
    refuse_above(MAX_KERNEL_STATES, centre.size, "coordinates with position noise")
    units = np.eye(centre.size, dtype=object).reshape(-1, *centre.shape)
    laplacian = sum(quadratic(centre + unit) - 2 * value + quadratic(centre - unit) for unit in units)
    return value + noise_variance * laplacian / 2


def _capped_or_moment(h: Rational | None, v_max: Rational | None, D_h_squared: Rational | None) -> bool:
    """Whether the step is described by a cap, as opposed to a moment of its displacement."""
    capped = given_together(h=h, v_max=v_max)
    if capped == (D_h_squared is not None):
        raise InputError("give either h and v_max, or D_h_squared")
    return capped


@statement("cor-convergence-displacement-moment", "corollary", "A second moment of the displacement is enough")
def displacement_moment(
    x: Walkers,
    Delta: Annotated[Array, Points("outcomes", "N")],
    chances: Annotated[Array, Probabilities("outcomes")],
    theta: Scalar,
    D_h_squared: Grouped[Scalar] = None,
    h: Grouped[Scalar] = None,
    v_max: Grouped[Scalar] = None,
    sigma_pos: Scalar = 0,
    A: WalkerSet | None = None,
    survives: Annotated[Array, Flags("outcomes", "N")] | None = None,
) -> Statement:
    """A random step raises the mean position variance by no more than its mean squared displacement allows.

    Each outcome has a chance, a move Delta and the walkers that survive it. Give D_h_squared, or the cap h and v_max
    on Delta. With the cap, `sigma_pos` adds independent Gaussian noise of variance h sigma_pos^2 to each coordinate.
    """
    (N, d), before = x.shape, indicators(A, len(x))
    after = np.tile(before, (len(chances), 1)) if survives is None else survives
    capped = _capped_or_moment(h, v_max, D_h_squared)
    if sigma_pos and not capped:
        raise InputError("sigma_pos goes with h and v_max")
    noise = h * sigma_pos**2 if capped else ZERO
    allowance = h**2 * v_max**2 + h * d * sigma_pos**2 if capped else D_h_squared

    def expectation(quadratic: Callable[[Array, Array], Rational]) -> Rational:
        def given(outcome: int) -> Rational:
            return gaussian_mean(lambda move: quadratic(move, after[outcome]), Delta[outcome], noise)

        return sum(chance * given(outcome) for outcome, chance in enumerate(chances))

    mean_square = expectation(lambda move, _: sum(squared_norms(move[before]), ZERO) / N)

    def conclusions() -> Claims:
        moment = expectation(lambda move, alive: variance(x + move, alive))
        claims = {"mean position variance": at_most(moment, variance_bound(variance(x, before), theta, allowance))}
        if capped:
            claims["D_h^2 = h^2 v_max^2 + h d sigma_pos^2 is enough"] = at_most(mean_square, allowance)
        return claims

    hypotheses: Hypotheses = {
        "the chances are a probability": probability(chances),
        "theta > 0": positive(theta),
        "nobody is revived": at_most(after, before),
    }
    if capped:
        hypotheses["h > 0"] = positive(h)
        hypotheses["|Delta| <= h v_max"] = lambda: no_longer_than(Delta, h * v_max, before)
    else:
        hypotheses["mean squared displacement <= D_h^2"] = at_most(mean_square, allowance)
    return Statement(hypotheses, conclusions, lambda: {"D_h_squared": allowance})


@statement("prop-position-rate-explicit", "proposition", "Position drift from cloning and the cap")
def position_rate(
    x: Swarms,
    P_C: Kernel,
    P_K: Kernel,
    r_C: Scalar,
    b_C: Scalar,
    theta: Scalar,
    h: Grouped[Scalar] = None,
    v_max: Grouped[Scalar] = None,
    D_h_squared: Grouped[Scalar] = None,
    alive: AliveByState | None = None,
) -> Statement:
    """Cloning that contracts V_x, followed by bounded motion, gives QV_x <= r_x V_x + b_x.

    State s is the swarm x[s] with the indicators alive[s]. Give the cap h and v_max, or D_h_squared.
    """
    living = np.ones(x.shape[:2], dtype=bool) if alive is None else alive
    V_x = np.array([variance(*swarm) for swarm in zip(x, living, strict=True)])
    capped = _capped_or_moment(h, v_max, D_h_squared)
    allowance = h**2 * v_max**2 if capped else D_h_squared
    sources, targets = np.nonzero(P_K)
    moves = x[targets] - x[sources]

    def constants() -> dict[str, Rational]:
        r_x = (1 + theta) * r_C
        return {"r_x": r_x, "b_x": (1 + theta) * b_C + (1 + 1 / theta) * allowance, "kappa_x": 1 - r_x}

    def conclusions() -> Claims:
        r_x, b_x, _ = constants().values()
        return {
            "QV_x <= r_x V_x + b_x": at_most(P_C @ (P_K @ V_x), r_x * V_x + b_x),
            "r_x < 1 exactly when theta is small": exactly_when(r_x < 1, r_C == 0 or theta < (1 - r_C) / r_C),
        }

    hypotheses: Hypotheses = {
        "P_C and P_K are sub-Markov": sub_markov(P_C, P_K),
        "0 <= r_C < 1": contracting(r_C),
        "theta > 0": positive(theta),
        "P_C V_x <= r_C V_x + b_C": at_most(P_C @ V_x, r_C * V_x + b_C),
        "nobody is revived": is_true(not (living[targets] & ~living[sources]).any()),
    }
    if capped:
        hypotheses["h > 0"] = positive(h)
        hypotheses["|Delta| <= h v_max"] = lambda: no_longer_than(moves, h * v_max, living[targets])
    else:
        squares = np.full(P_K.shape, ZERO)
        squares[sources, targets] = np.where(living[targets], squared_norms(moves), ZERO).sum(axis=-1) / x.shape[1]
        hypotheses["mean squared displacement <= D_h^2"] = at_most((P_K * squares).sum(axis=1), allowance)
    return Statement(hypotheses, conclusions, constants)
