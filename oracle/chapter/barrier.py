"""The barrier observable: its drift, and what it says about the number of interior walkers."""

import numpy as np

from yaglom.models.rationals import ZERO, Rational
from yaglom.oracle.chapter.swarms import PerWalker, WalkerSet, indicators
from yaglom.oracle.checks.arguments import Kernel, Scalar, Vector
from yaglom.oracle.checks.comparisons import at_most
from yaglom.oracle.checks.premises import nonnegative, positive, sub_markov
from yaglom.oracle.checks.registry import statement
from yaglom.oracle.checks.statement import Claims, Statement


@statement("prop-boundary-rate-explicit", "proposition", "Barrier drift over cloning and then motion")
def boundary_rate(
    P_C: Kernel, P_K: Kernel, W_b: Vector, r_C: Scalar, b_C: Scalar, r_K: Scalar, b_K: Scalar
) -> Statement:
    """Two drift bounds on W_b compose: the rates multiply, and motion damps the source of cloning."""
    kappa_b, kappa_pot_h = 1 - r_C, 1 - r_K
    constants: dict[str, Rational] = {
        "kappa_b_step": kappa_b + kappa_pot_h - kappa_b * kappa_pot_h,
        "source": r_K * b_C + b_K,
    }

    def conclusions() -> Claims:
        moment = P_C @ (P_K @ W_b)
        return {
            "QW_b <= r_K r_C W_b + r_K b_C + b_K": at_most(moment, r_K * r_C * W_b + r_K * b_C + b_K),
            "full-step decrement": at_most(moment - W_b, -constants["kappa_b_step"] * W_b + constants["source"]),
        }

    hypotheses = {
        "P_C and P_K are sub-Markov": sub_markov(P_C, P_K),
        "W_b >= 0": nonnegative(W_b),
        "r_C, r_K >= 0": nonnegative(r_C, r_K),
        "b_K >= 0": nonnegative(b_K),  # Tacit in the text; cloning that kills would otherwise shrink a negative term.
        "P_C W_b <= r_C W_b + b_C": at_most(P_C @ W_b, r_C * W_b + b_C),
        "P_K W_b <= r_K W_b + b_K": at_most(P_K @ W_b, r_K * W_b + b_K),
    }
    return Statement(hypotheses, conclusions, lambda: constants)


@statement("lem-convergence-interior-count", "lemma", "A small barrier moment leaves many walkers inside")
def interior_count(phi: PerWalker, K: WalkerSet, L: Scalar, H: Scalar, A: WalkerSet | None = None) -> Statement:
    """If W_b <= L and the barrier is at least H outside K, at most NL/H of the alive walkers A are outside.

    `phi` holds the barrier's value at each walker, and K lists the walkers that are in the interior set.
    """
    N = len(phi)
    alive, inside = indicators(A, N), indicators(K, N)

    def conclusions() -> Claims:
        count = int((alive & inside).sum())
        claims = {"at least |A| - NL/H are inside": at_most(int(alive.sum()) - N * L / H, count)}
        if alive.all() and H > L:
            claims["with all alive, at least N(1 - L/H)"] = at_most(N * (1 - L / H), count)
        return claims

    hypotheses = {
        "phi >= 0": nonnegative(np.where(alive, phi, 0)),
        # The lemma's own sum, which counts a lone walker although the cemetery convention would not.
        "W_b <= L": at_most(sum(phi[alive], ZERO) / N, L),
        "H > 0": positive(H),
        "phi >= H outside K": at_most(H, np.where(alive & ~inside, phi, np.inf)),
    }
    return Statement(hypotheses, conclusions)
