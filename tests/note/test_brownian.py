"""Lemma 5, the coupling at the boundary, and the scale of Theorem 4.

Each statistical comparison allows 4.5 standard errors: a false alarm about once in 150,000 seeds.
"""

import math

import numpy as np
import pytest
from scipy import integrate, special

from tests.note.systems import number, value
from yaglom import Ball, Diffusion, fast
from yaglom.models.rationals import exact
from yaglom.oracle import check
from yaglom.oracle.note.counterexamples import boundary_survival_ceiling
from yaglom.oracle.note.coupling import Coupling

ZEROS = special.jn_zeros(0, 40)
PATH = dict(x=[[0, 0], ["1/2", 0], [0, "9/10"]], N_min=3, N_max=4, a="1/2", T=1, dt="1/200", b=6, kappa=2, q=[1, 0])


def test_assumption_2_fails_in_the_disc():
    for rho in (0.1, 1e-3, 1e-6):
        survival = (2 * special.j0(ZEROS * (1 - rho)) * np.exp(-(ZEROS**2) / 2) / (ZEROS * special.j1(ZEROS))).sum()
        assert 0 < survival < boundary_survival_ceiling(rho, 1) < rho


@pytest.mark.parametrize("N", [2, 3, 50])
def test_lemma_5_as_printed_fails_for_the_uniform_law(N):
    found = check("lem-inverse-moment", p=[1], N_min=N).values
    assert number(found["E[1/sum R]"]) > found["printed bound"]
    assert N > 2 or number(found["E[1/sum R]"]) == pytest.approx(2 * math.log(2), rel=1e-14)


@pytest.mark.parametrize("power", [1, 2])
def test_the_inverse_moments_are_integrals_of_the_laplace_transform(power):
    def transform(t):
        return -np.expm1(-t) / t * (0.25 + 0.75 * np.exp(-2 * t))

    claims = list(check("lem-inverse-moment", p=["1/4", 0, "3/4"], a=3, N_min=5).conclusions.values())
    expected = integrate.quad(lambda t: t ** (power - 1) * transform(t) ** 5, 0, np.inf, epsabs=1e-12)[0]
    assert number(claims[0 if power == 1 else 2].left) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("bug", ["no reset", "upward drift"])
def test_a_planted_bug_breaks_the_domination(monkeypatch, bug):
    assert check("lem-boundary-coupling", **PATH).verdict == "holds"
    follow = Coupling._follow

    def follow_without_reset(self, change):
        before = [process.R for process in self.reflected]
        follow(self, change)
        for process, R in zip(self.reflected, before, strict=True):
            process.R = R

    def with_upward_drift(self, old, new, duration, noise=Coupling._noise):
        return noise(self, old, new, duration) + 3 * exact(self.r_sup * duration)

    patch = ("_follow", follow_without_reset) if bug == "no reset" else ("_noise", with_upward_drift)
    monkeypatch.setattr(Coupling, *patch)
    assert "each R <= its particle's distance" in check("lem-boundary-coupling", **PATH).failed


def test_the_noises_are_uncorrelated_with_the_variance_of_brownian_motion():
    model = Diffusion(Ball(2), [1, 0], kill=1, branch=4)
    path = Coupling(model, np.zeros((2, 2)), 2, 3, a=0.5, dt=0.002, seed=1).run(4)
    steps = np.diff([snapshot.time for snapshot in path])
    noise = np.diff([snapshot.noise for snapshot in path], axis=0) / np.sqrt(steps)[:, None]
    assert abs(noise.T @ noise / len(noise) - np.eye(2)).max() < 4.5 * math.sqrt(2 / len(noise))


def test_theorem_4_needs_one_constant_for_all_sizes_and_times():
    """Each constant has a standard error near 4%, and N^(-0.35) in place of N^(-1/2) would spread them by half."""
    first = ZEROS[0]
    target = integrate.quad(lambda r: r**3 * special.j0(first * r), 0, 1)[0] * first / special.j1(first)
    constants = []
    for N in (12, 48, 192):
        options = dict(dt=0.01, replicas=300, seed=1, observables={"f": "x^2 + y^2"}, keep=(), threads=1)
        run = fast.particles(Diffusion(Ball(2), branch=1), [0, 0], N, N + N // 3, [1, 2.5], **options)
        for estimates in run.observables["f"].T:
            instance = dict(rho=[1] * N, N_min=N, N_max=N + N // 3, estimates=estimates, target=target)
            constants.append(value("thm-brownian-uniform-bound", "smallest C for the sample", **instance))
    assert max(constants) < 1.3 * min(constants)
    assert check("thm-brownian-uniform-bound", **instance, C=constants[-1] / 2).verdict == "violated"


def test_the_scale_of_theorem_4_does_not_fall_if_n_max_outgrows_n_min():
    instance = dict(rho=[1] * 1000, N_min=1000, N_max=1000**2, estimates=[0], target=0)
    assert value("thm-brownian-uniform-bound", "scale", **instance) > 1
