"""The main job: everything about how a chain dies, from the fast path, certified by the oracle."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from yaglom.analysis import convergence
from yaglom.analysis.effort import MOST_SECONDS, is_small, oracle_seconds, reason_not_to_certify
from yaglom.analysis.reports import Report
from yaglom.models.chain import Chain
from yaglom.models.continuous.meshes import Continuum
from yaglom.models.dominance import no_qsd
from yaglom.models.errors import AccuracyError, InputError, NoLimitError, NoQSDError, SizeError
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.limits import MAX_CERTIFIED_MIXING_STATES, MAX_MIXING_STATES, MAX_RESULT_ENTRIES
from yaglom.models.mixing import read_tolerance
from yaglom.models.queries import read_chain, read_digits, read_start
from yaglom.models.results import Absorption
lazy from yaglom import fast, oracle
lazy from yaglom.analysis import continua
lazy from yaglom.fast.spectrum import remembering

DEFAULT_DIGITS = 20
MOST_QSDS = 1_000

type Progress = Callable[[str], None]


def analyze(
    chain: Chain | Continuum,
    start: Any = None,
    *,
    digits: int | None = None,
    certify: bool | None = None,
    mixing: bool | None = None,
    tolerance: Any = None,
    V: Any = None,
    progress: Progress = lambda stage: None,
) -> Any:
    """QSDs, lifetimes, absorption and mixing bounds, and with `start` the limit and absorption from there.

    By default the results are certified if that takes a few seconds, or if floats cannot give them. `digits` or
    `certify=True` asks for it whatever it takes, and `certify=False` leaves it out. Mixing bounds are found for up to
    100 live states, or if `mixing`, a `tolerance` or a Lyapunov function `V` is given. `progress` is told each stage.

    A chain gives a `Report`. A continuous model gives a `ContinuousReport`, which certifies its matrix only.
    """
    if digits is not None and certify is False:
        raise InputError("digits come from the certificate, so they cannot be asked for without it")
    if mixing is None and (tolerance is not None or V is not None):
        mixing = True
    limit = read_tolerance(convergence.DEFAULT_TOLERANCE if tolerance is None else tolerance)
    if isinstance(chain, Continuum):
        return _continuous(chain, start, digits, certify, mixing, limit, V, progress)
    if isinstance(chain, JumpProcess):
        raise InputError("the states of a jump process have no bound, so it cannot be analysed; use `yaglom simulate`")
    read_chain(chain)
    if mixing:
        # Refuse before the long solve, and not after it.
        convergence.read_request(chain, V)
    report = _solve(chain, start, digits, certify, progress)
    if mixing is False or (not mixing and (chain.branches or not len(chain.live))):
        return report
    if not mixing and len(chain.live) > convergence.MOST_STATES_UNASKED:
        advice = "Mixing bounds are left out for a chain of this size; --mixing (mixing=True) asks for them."
        return replace(report, notes=(*report.notes, *[advice] * (len(chain.live) <= MAX_MIXING_STATES)))
    progress("finding mixing bounds")
    can_certify = len(chain.live) <= MAX_CERTIFIED_MIXING_STATES
    try:
        found = convergence.mixing(chain, limit, V=V, certify=can_certify if certify or digits else certify)
    except AccuracyError as error:
        reason = str(error).removesuffix("; use the oracle")
        return replace(report, notes=(*report.notes, f"Mixing bounds are left out: {reason}."))
    return replace(report, mixing=found)


def _continuous(
    model: Continuum,
    start: Any,
    digits: int | None,
    certify: bool | None,
    mixing: bool | None,
    limit: Any,
    V: Any,
    progress: Progress,
) -> Any:
    if start is not None and not hasattr(start, "cdf"):
        model.read_points(start, "start")
    found = convergence.mixing(model, limit, V=V, certify=certify) if mixing else None
    wanted = DEFAULT_DIGITS if digits is None else read_digits(digits)
    report = continua.solve(model, start, wanted, True if digits else certify, progress)
    has_few_points = report.qsd is not None and len(report.qsd.points) <= convergence.MOST_STATES_UNASKED
    if mixing is None and has_few_points and model.time == "discrete":
        progress("finding mixing bounds")
        with suppress(AccuracyError):
            found = convergence.mixing(model, limit, certify=False if certify is False else None)
    return replace(report, mixing=found)


def _solve(chain: Chain, start: Any, digits: int | None, certify: bool | None, progress: Progress) -> Report:
    if start is not None:
        read_start(chain, start)
    wanted = DEFAULT_DIGITS if digits is None else read_digits(digits)

    def certified(proposal: Report | None, *notes: str) -> Report:
        progress(f"certifying {wanted} digits")
        report = _gather(oracle, chain, start, {"digits": wanted}, proposal)
        return replace(report, notes=(*report.notes, *notes), shown_digits=digits or report.shown_digits)

    if certify is not False and is_small(chain):
        return certified(None)
    progress("solving")
    try:
        with remembering():
            proposal = _gather(fast, chain, start, {}, None)
    except AccuracyError:
        if certify is False or oracle_seconds(chain, wanted, [], None) > MOST_SECONDS:
            raise
        return certified(
            None, "Floats do not determine this chain's QSD, so the oracle computed it from the exact input."
        )
    if certify is False:
        return proposal
    seconds = oracle_seconds(chain, wanted, proposal.qsds, proposal.absorption)
    advice = reason_not_to_certify(seconds, bool(certify or digits), "This chain")
    return replace(proposal, notes=(*proposal.notes, advice)) if advice else certified(proposal)


def _gather(solver: Any, chain: Chain, start: Any, options: dict[str, int], proposal: Report | None) -> Report:
    """Ask one side, `fast` or `oracle`, every question."""
    notes, guesses = [], proposal.qsds if proposal else []
    most = max(1, min(MOST_QSDS, MAX_RESULT_ENTRIES // (10 * len(chain))))
    qsds = solver.qsds(chain, most + 1, **options, **({"guesses": guesses} if guesses else {}))
    if len(qsds) > most:
        notes.append(f"There are more extreme QSDs than the {most:,} slowest, which are given; qsds lists more.")
    if not qsds:
        notes.append(_sentence(no_qsd(chain, chain.classes.holding(chain.live))))

    absorption = from_start = limit = None
    if chain.branches:
        notes.append("The chain branches: rates are those of its expected mass, and absorption is not defined.")
    else:
        try:
            absorption = solver.absorption(chain, **options)
        except SizeError as error:
            notes.append(f"Absorption from every state is left out: {error}.")
    if start is not None:
        place = chain.live_states.find(start)
        if absorption and place is not None:
            from_start = _from_state(absorption, place)
        elif not chain.branches:
            from_start = solver.absorption(chain, start, **options)
        is_plain = len(qsds) == 1 == len(chain.classes) and qsds[0].period == 1
        try:
            # In one aperiodic class every live start reaches the one QSD, so it need not be found twice.
            limit = qsds[0] if is_plain and place is not None else solver.qsd(chain, start, **options)
        except (NoLimitError, NoQSDError) as error:
            notes.append(_sentence(error))
    digits = options.get("digits")
    return Report(chain, qsds[:most], absorption, start, limit, from_start, tuple(notes), digits)


def _from_state(found: Absorption, place: int) -> Absorption:
    return replace(found, numbers={key: numbers[place] for key, numbers in found.numbers.items()}, has_start=True)


def _sentence(error: Exception) -> str:
    text = str(error).partition("; the QSDs")[0]
    return f"{text[0].upper()}{text[1:]}."
