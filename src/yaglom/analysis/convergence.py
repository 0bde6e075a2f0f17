"""Mixing bounds with no constants to supply: the fast path searches for them, and the oracle certifies them."""

import math
from dataclasses import replace
from itertools import islice
from typing import Any

from yaglom.models import mixing as names
from yaglom.models.chain import Chain
from yaglom.models.continuous.meshes import Continuum
from yaglom.models.derived import require_no_branching
from yaglom.models.entries import Floats
from yaglom.models.errors import InputError, NoQSDError, SeveralQSDsError
from yaglom.models.exact_input import per_state, read_vector
from yaglom.models.limits import MAX_CERTIFIED_MIXING_STATES, MAX_MIXING_STATES, refuse_above
from yaglom.models.mixing import Bound, Mixing, block_failure, harris_failure, read_tolerance
from yaglom.models.queries import read_chain, read_count
from yaglom.models.rationals import ONE, Rational
from yaglom.models.results import QSD
lazy from yaglom import fast
lazy from yaglom.fast import mixing as search
lazy from yaglom.fast.powers import Powers
lazy from yaglom.oracle.mixing import Powers as ExactPowers
lazy from yaglom.oracle.mixing import certify_bound, certify_true_steps

DEFAULT_TOLERANCE = "1e-6"
MOST_STATES_UNASKED = 100
_MOST_WORK_UNASKED = 3e8


def mixing(
    chain: Chain | Continuum,
    tolerance: Any = DEFAULT_TOLERANCE,
    *,
    V: Any = None,
    m: int | None = None,
    certify: bool | None = None,
) -> Mixing:
    """The steps to a total variation of `tolerance` from the QSD, by each bound that applies and in truth.

    `V` is a Lyapunov function over the live states, or a mapping from labels; without it one is proposed. `m` fixes the
    block length, which is otherwise searched for. By default the result is certified if that takes seconds.
    For a continuous kernel the result is that of a matrix, and says how far it moves with the mesh.
    """
    if isinstance(chain, Continuum):
        return _on_two_meshes(chain, tolerance, V, m, certify)
    given = read_request(chain, V)
    distance, length = read_tolerance(tolerance), None if m is None else read_count(m, "m")
    if length and not chain.is_discrete:
        raise InputError("m counts steps, and this chain is in continuous time")
    if certify:
        refuse_above(MAX_CERTIFIED_MIXING_STATES, len(chain.live), "live states for certified mixing bounds")
    limit = _limit_or_reason(chain)
    proposal = _search(chain, limit, distance, given, length)
    if certify is None and len(chain.live) <= MOST_STATES_UNASKED:
        certify = isinstance(limit, str) or _certifying_work(chain, limit, proposal) <= _MOST_WORK_UNASKED
    return _certified(chain, proposal) if certify else proposal


def _on_two_meshes(model: Continuum, tolerance: Any, V: Any, m: int | None, certify: bool | None) -> Mixing:
    def on(chain: Chain, certify: bool | None) -> Mixing:
        return mixing(chain, tolerance, m=m, certify=certify)

    if V is not None:
        raise InputError("V goes by state, so it needs a chain; give the .chain of a result")
    coarse, fine = islice(model.matrices(), 2)
    refuse_above(MAX_MIXING_STATES, len(fine.live), "points for mixing bounds")
    found, before = on(fine, certify), on(coarse, False)
    counts = [(found.true_steps, before.true_steps)]
    counts += [(bound.steps, before.bounds[name].steps) for name, bound in found.bounds.items()]
    changes = [abs(new - old) / max(new, old) if new and old else float(new != old) for new, old in counts]
    return replace(found, points=len(fine.live), change_with_mesh=max(changes))


def read_request(chain: Chain, V: Any) -> Floats | None:
    """Refuse a chain that can have no mixing bounds, and read the Lyapunov function."""
    require_no_branching(read_chain(chain), "a mixing time")
    refuse_above(MAX_MIXING_STATES, len(chain.live), "live states for mixing bounds")
    return None if V is None else _read_function(chain, V)


def _certifying_work(chain: Chain, limit: QSD, proposal: Mixing) -> float:
    """Each doubling of the longest block costs a matrix product, and a bit of precision in all of them."""
    longest = max(proposal.true_steps or 1, *(bound.m or 1 for bound in proposal.bounds.values()))
    doublings, tail_bits = longest.bit_length(), 0.0
    if proposal.h is not None:
        rows = map(chain.row, chain.live)
        doublings += int(proposal.h * max(row.kill + sum(row.jumps.values()) for row in rows)).bit_length()
        # A matrix exponential has an absolute error, so its least entries cost precision too.
        logs = limit.log_distribution
        tail_bits = -logs[logs > -math.inf].min() / math.log(2)
    return len(chain.live) ** 3 * doublings * (1 + (doublings + tail_bits) / 100) ** 2


def _read_function(chain: Chain, V: Any) -> Floats:
    """The bounds do not depend on the scale of V, so an extreme one is scaled to at most 1."""
    values = read_vector(per_state(V, chain.live_states, "V"), chain.live_states, "V")
    top = values.max(initial=0)
    return (values / top if top and not 1e-50 < top < 1e50 else values).astype(float)


def _search(chain: Chain, limit: QSD | str, tolerance: Rational, V: Floats | None, m: int | None) -> Mixing:
    two_sided, conservative = block_failure(chain), harris_failure(chain)
    bounds = {
        name: Bound(fails=two_sided if name in (names.BLOCK, names.BIRKHOFF) else conservative) for name in names.TITLES
    }
    if isinstance(limit, str):
        return Mixing(tolerance, None if chain.is_discrete else ONE, bounds, None, limit, False, ([], []))

    h = None if chain.is_discrete else search.time_step(chain, limit, tolerance)
    powers = Powers(chain, h or ONE, limit)
    true_steps = powers.true_steps(float(tolerance))
    # A block may have to outlast the mixing time by far before it reaches the least likely state.
    longest = 2**20 * (true_steps + len(chain.live))
    if not two_sided:
        for name in (names.BLOCK, names.BIRKHOFF):
            bounds[name] = search.two_sided_bound(name, powers, tolerance, m, longest)
    if not conservative:
        functions = search.lyapunov_functions(chain, limit) if V is None else [V]
        for name in (names.HARRIS, names.HAIRER_MATTINGLY, names.WEIGHTED):
            bounds[name] = search.conservative_bound(name, powers, functions, tolerance, m, longest)
    return Mixing(tolerance, h, bounds, true_steps, None, False, search.distance_curve(powers, true_steps * 5 // 4 + 1))


def _limit_or_reason(chain: Chain) -> QSD | str:
    """The QSD that every start tends to, or why there is none."""
    try:
        found = fast.qsd(chain)
    except NoQSDError:
        return "there is no QSD"
    except SeveralQSDsError:
        return "there are several QSDs, so the limit depends on the start"
    return f"the conditional law cycles with period {found.period}" if found.period > 1 else found


def _certified(chain: Chain, proposal: Mixing) -> Mixing:
    if proposal.true_steps is None:
        return replace(proposal, is_certified=True)
    powers, tolerance = ExactPowers(chain, proposal.h), proposal.tolerance
    bounds = {name: certify_bound(name, powers, bound, tolerance) for name, bound in proposal.bounds.items()}
    true_steps = certify_true_steps(powers, tolerance, proposal.true_steps)
    return replace(proposal, bounds=bounds, true_steps=true_steps, is_certified=True)
