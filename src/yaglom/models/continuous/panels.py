"""Cutting an interval into panels on which Gauss–Legendre quadrature resolves a kernel."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import special

from yaglom.models.continuous.steps import TINY, Step
from yaglom.models.entries import Floats, Mask
from yaglom.models.errors import InputError
from yaglom.models.fields import Field

MOST_PANELS = 256
# Meshes use more nodes than are tried here, so they do far better. An even rule would miss a jump in the middle.
_TRIAL_ORDER, _TRIAL_ERROR = 13, 1e-9
_KINK_ERROR = 1e-14
_SURVEY_PANELS = 32
# Starts are tried off the middle of a panel, where a feature of the law cannot keep meeting an edge.
_OFF_CENTRE = 0.381966


@functools.cache
def _gauss(order: int) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_legendre(order)
    return (nodes + 1) / 2, weights / 2


def lobatto(degree: int) -> tuple[Floats, Floats]:
    """Nodes from 0 to 1, with both ends among them, and their weights."""
    nodes = np.concatenate([[-1], special.roots_jacobi(degree - 1, 1, 1)[0], [1]])
    return (nodes + 1) / 2, 1 / (degree * (degree + 1) * special.eval_legendre(degree, nodes) ** 2)


@functools.cache
def _gauss_less_lobatto() -> tuple[Floats, Floats]:
    """A rule that gives 0 on polynomials. It has nodes at the ends, so no jump can hide from it."""
    (gauss_nodes, gauss_weights), (nodes, weights) = _gauss(_TRIAL_ORDER), lobatto(_TRIAL_ORDER)
    return np.append(gauss_nodes, nodes), np.append(gauss_weights, -weights)


def quadrature(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """Nodes and weights, panel by panel."""
    (nodes, weights), widths = _gauss(order), np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


def halved(edges: Floats, chosen: Mask | slice = slice(None)) -> Floats:
    return np.union1d(edges, ((edges[:-1] + edges[1:]) / 2)[chosen])


def smooth_panels(step: Step, kill: Field, window: Floats, breaks: Floats) -> Floats | None:
    """Edges between which the density is smooth in both arguments, or None if it has a kink or jump that moves."""
    edges = _split_while(lambda edges: misses_mass(step, _trial_starts(edges), edges), window)
    if edges is None:
        return None
    ends, edges = halved(edges), np.union1d(edges, breaks)
    # A tiny chance of being killed may be all that decides a lifetime.
    scale = kill.on(quadrature(np.union1d(edges, np.linspace(window[0], window[1], 33)), 4)[0][:, None]).max() or 1.0

    def functions(x: Floats) -> Floats:
        x = _inside(x, window)
        # Tiny tails decide a long lifetime, so a high root of them must be smooth too.
        rare = np.exp(step.log_tails(x, window).clip(-1e4) / 20)
        return np.column_stack([step.tails(x, ends)[0], kill.on(x[:, None], least=0, most=1) / scale, rare])

    finer = _resolving(functions, _surveyed(functions, edges))
    if finer is None or (len(finer) == len(edges) and not len(breaks)):
        return finer
    # Steps from the new panels may be narrower than any that was tried, as where a standard deviation falls to 0.
    starts = np.append(_trial_starts(finer), finer[[0, -1]] + np.diff(finer)[[0, -1]] * [1e-3, -1e-3])
    return None if misses_mass(step, starts, finer, 0.1).any() else finer


def _surveyed(functions: Callable[[Floats], Floats], edges: Floats) -> Floats:
    """More edges, around any spike that the nodes of a wide panel would step over."""
    lines = np.linspace(edges[0], edges[-1], _SURVEY_PANELS + 1)
    middles, width = (lines[:-1] + lines[1:]) / 2, lines[1] - lines[0]
    is_open = np.diff(edges)[np.searchsorted(edges, middles) - 1] > 1.5 * width
    if not is_open.any():
        return edges
    bent = middles[is_open][bends(functions, lines[:-1][is_open], lines[1:][is_open], grain(edges)) > _TRIAL_ERROR]
    while (is_wide := (np.diff(edges) > 1.5 * width) & (np.diff(np.searchsorted(bent, edges)) > 0)).any():
        edges = halved(edges, is_wide)
    return edges


def grain(edges: Floats) -> float:
    """How finely floats can place a point anywhere between these edges."""
    return 2 * float(np.spacing(np.abs(edges).max()))


def bends(functions: Callable[[Floats], Floats], lows: Floats, highs: Floats, blur: float) -> Floats:
    """How far from a polynomial the worst column is on each panel, beyond what moving x by `blur` explains."""
    (nodes, weights), widths = _gauss_less_lobatto(), (highs - lows)[:, None]
    margins = np.minimum(4 * blur / widths, 1e-3)
    values = functions((lows[:, None] + widths * nodes.clip(margins, 1 - margins)).ravel())
    values = values.reshape(-1, len(nodes), values.shape[1])
    return (np.abs(weights @ values) - margins * np.ptp(values, axis=1)).max(axis=1)


def _inside(x: Floats, window: Floats) -> Floats:
    """A law may be degenerate at an end, and rounding must not put a start there."""
    return x.clip(*np.nextafter(window, window[::-1]))


def corners(step: Step, window: Floats, breaks: Floats) -> Floats:
    """The ends, the breaks, and the starts at which the chance of leaving has a kink. Lifetimes have one there too."""
    first, close = np.union1d(window, breaks), 1e-4 * (window[1] - window[0])
    edges = _resolving(lambda x: step.tails(_inside(x, window), window)[0], first)
    if edges is None:
        return first
    found = list(first)
    for panel in np.argsort(np.diff(edges)):
        low, high = edges[panel : panel + 2]
        if high - low < close and np.abs(np.array(found) - low).min() > 20 * close:
            found.append((low + high) / 2)
    return np.sort(found)


def _resolving(functions: Callable[[Floats], Floats], first: Floats) -> Floats | None:
    """More edges, between which each column of `functions(x)` is close to a polynomial."""
    passed = set[tuple[float, float]]()

    def is_coarse(edges: Floats) -> Mask:
        panels = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
        found = np.array([panel not in passed for panel in panels])
        errors = bends(functions, edges[:-1][found], edges[1:][found], grain(edges))
        # A part of a panel is entered less often than the whole, so it may keep more of a kink.
        share = (np.diff(edges) / np.diff(first)[np.searchsorted(first, edges[:-1], side="right") - 1])[found]
        found[found] = errors > np.where(share < 1 / 10, _KINK_ERROR / share, _TRIAL_ERROR)
        passed.update(panel for panel, is_bent in zip(panels, found, strict=True) if not is_bent)
        return found

    return _split_while(is_coarse, first)


def panels_for_density(step: Step, edges: Floats) -> Floats | None:
    """More edges, to resolve a law that does not depend on x."""
    return _split_while(lambda edges: misses_mass(step, np.zeros(1), edges, 1e-13), edges, len(edges) + MOST_PANELS)


def panels_for_function(function: Field, edges: Floats) -> Floats | None:
    """More edges, until the function is smooth between them."""
    size = np.abs(function.on(quadrature(edges, _TRIAL_ORDER)[0][:, None])).max() or 1.0

    def scaled(x: Floats) -> Floats:
        return np.nan_to_num(function.unchecked(x[:, None]), posinf=0, neginf=0)[:, None] / size

    return _resolving(scaled, _surveyed(scaled, edges))


def _split_while(is_coarse: Callable[[Floats], Mask], edges: Floats, most: int = MOST_PANELS) -> Floats | None:
    while len(edges) <= most + 1:
        finer = halved(edges, is_coarse(edges) & (np.diff(edges) > 1e-13 * np.abs(edges[1:]) + 1e-200))
        if len(finer) == len(edges):
            return edges
        edges = finer
    return None


def _trial_starts(edges: Floats) -> Floats:
    spaced = edges if len(edges) > 4 else np.linspace(edges[0], edges[-1], 5)
    nudge = 1e-9 * (edges[-1] - edges[0])
    return np.append(spaced[:-1] + _OFF_CENTRE * np.diff(spaced), [edges[0] + nudge, edges[-1] - nudge])


def _integrals(step: Step, x: Floats, edges: Floats, order: int) -> Floats:
    nodes, weights = quadrature(edges, order)
    with np.errstate(under="ignore", over="ignore"):
        return (np.exp(step.log_density(x, nodes)) * weights).reshape(len(x), -1, order).sum(axis=2)


def misses_mass(step: Step, x: Floats, edges: Floats, error: float = _TRIAL_ERROR) -> Mask:
    """The panels over which the quadrature of the density is not the difference of the tails."""
    integrals, (masses, tails) = _integrals(step, x, edges, _TRIAL_ORDER), step.masses(x, edges)
    allowed = error * masses.sum(axis=1, keepdims=True) + 1e-3 * error * tails + TINY
    return ~(np.abs(integrals - masses) <= allowed).all(axis=0)


def require_matching_density(step: Step, window: Floats) -> None:
    """Tell a rough density from a wrong one, which disagrees with its tails even where two rules agree on it."""
    x, edges = _trial_starts(window), np.linspace(window[0], window[1], 1025)
    coarse, fine, (masses, _) = *(_integrals(step, x, edges, order) for order in (7, 12)), step.masses(x, edges)
    with np.errstate(invalid="ignore"):
        is_wrong = (np.abs(coarse - fine) <= 1e-9 * fine) & (np.abs(fine - masses) > 1e-8 * masses + 1e-13)
    for row in np.flatnonzero(is_wrong.sum(axis=1) > 8)[:1]:
        mass, found = masses[row].sum(), np.where(is_wrong, fine, masses)[row].sum()
        cause = "which is above 1" if found > 1 + 1e-8 else f"where its tails give {mass:.10g}"
        cause = "but has another shape than its tails give" if abs(found - mass) < 1e-8 else cause
        raise InputError(f"from x = {x[row]:.10g} the density integrates to {found:.10g} over the interval, {cause}")
