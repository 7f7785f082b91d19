"""The state-space code against the exact joint Gaussian, in float64."""

import jax
import numpy as np
import pytest
from scipy.linalg import block_diag, expm, solve_continuous_lyapunov
from scipy.stats import multivariate_normal

from isowarp.motion.dynamics import Dynamics
from isowarp.motion.kalman import Emission, Gaussian, Transition, run_filter, run_smoother

STATES, LATENTS = 4, 2


def random_dynamics(generator):
    shapes = [(STATES, STATES), (STATES, STATES), (LATENTS, STATES), (LATENTS,), (LATENTS, LATENTS)]
    return Dynamics(*(0.5 * generator.normal(size=shape).astype(np.float32) for shape in shapes))


@jax.jit
def infer(dynamics, steps, observed, seen):
    transitions, emission = dynamics.transitions(steps), dynamics.emission()
    filtered = run_filter(dynamics.at_large(), transitions, emission, observed, seen)
    return transitions, emission, filtered, run_smoother(filtered.state, transitions)


@pytest.fixture(scope="module")
def case():
    generator = np.random.default_rng(0)
    dynamics, steps = random_dynamics(generator), np.array([0, 1e-3, 0.3, 0.2, 2, 0.3, 40, 0.3, 0.5, 0.1], np.float32)
    seen = np.array([1, 1, 1, 0, 0, 1, 1, 1, 0, 0], bool)
    observed = np.where(seen[:, None], generator.normal(size=(len(steps), LATENTS)), np.nan).astype(np.float32)
    return dynamics, steps, observed, seen, jax.tree.map(np.float64, infer(dynamics, steps, observed, seen))


def exact_transitions(dynamics, steps):
    spin, shake = np.float64(dynamics.spin), np.float64(dynamics.shake)
    rate = spin - spin.T - shake @ shake.T / 2
    steady = solve_continuous_lyapunov(rate, -shake @ shake.T)
    matrices = np.array([expm(rate * step) for step in steps])
    return Transition(matrices, steady - matrices @ steady @ matrices.mT)


def conditioned(transitions: Transition, emission: Emission, observed, seen):
    """Every state given the seen observations, and their log density, from one big covariance."""
    count = len(seen)
    reach = np.zeros((count, STATES, count + 1, STATES))
    row = np.eye(STATES, (count + 1) * STATES).reshape(STATES, count + 1, STATES)
    for step in range(count):
        row = reach[step] = np.einsum("ij,jkl->ikl", transitions.matrix[step], row)
        row[:, step + 1] = reach[step, :, step + 1] = np.eye(STATES)
    reach = reach.reshape(count * STATES, -1)
    states = reach @ block_diag(np.eye(STATES), *transitions.noise) @ reach.T
    looks = np.kron(np.eye(count)[seen], emission.matrix)
    spread = looks @ states @ looks.T + np.kron(np.eye(seen.sum()), emission.noise)
    gain, misses = np.linalg.solve(spread, looks @ states).T, (observed[seen] - emission.offset).ravel()
    covariance = (states - gain @ looks @ states).reshape(count, STATES, count, STATES)
    posterior = Gaussian((gain @ misses).reshape(count, STATES), np.einsum("titj->tij", covariance))
    return posterior, multivariate_normal(cov=spread).logpdf(misses)


def test_a_step_of_any_length_is_the_matrix_exponential(case):
    dynamics, steps, *_, (transitions, *_) = case
    exact = exact_transitions(dynamics, steps)
    assert transitions.matrix == pytest.approx(exact.matrix, abs=2e-5)
    assert transitions.noise == pytest.approx(exact.noise, abs=2e-5)
    assert transitions.noise[1] == pytest.approx(exact.noise[1], rel=1e-3)


def test_the_smoother_and_the_likelihood_are_those_of_the_joint_gaussian(case):
    dynamics, steps, observed, seen, (_, emission, filtered, smoothed) = case
    exact, log_density = conditioned(exact_transitions(dynamics, steps), emission, observed, seen)
    assert smoothed.mean == pytest.approx(exact.mean, abs=2e-4)
    assert smoothed.covariance == pytest.approx(exact.covariance, abs=2e-5)
    assert filtered.log_likelihood.sum() == pytest.approx(log_density, rel=1e-4)


def test_the_filter_and_its_forecasts_condition_on_the_past_alone(case):
    dynamics, steps, observed, seen, (_, emission, filtered, _) = case
    for now in range(len(steps)):
        past = seen & (np.arange(len(steps)) <= now)
        exact, _ = conditioned(exact_transitions(dynamics, steps), emission, observed, past)
        assert filtered.state.mean[now] == pytest.approx(exact.mean[now], abs=2e-4)
        assert filtered.state.covariance[now] == pytest.approx(exact.covariance[now], abs=2e-5)


def test_a_hundred_thousand_steps_in_float32_stay_exact():
    """A hardly damped oscillator, seen almost without noise and with long gaps, is the hard case for rounding."""
    count, generator = 100_000, np.random.default_rng(1)
    dynamics = random_dynamics(generator)
    dynamics = dynamics._replace(shake=dynamics.shake / 20, noise_root=0 * dynamics.noise_root)
    steps, seen = np.full(count, 0.3, np.float32), np.arange(count) % 1000 >= 300
    observed = np.sin(0.3 * np.arange(count)[:, None] + (0, 1)).astype(np.float32)
    _, emission, filtered, smoothed = infer(dynamics, steps, observed, seen)
    for belief in (filtered.state, smoothed):
        assert belief.covariance.dtype == np.float32
        assert np.isfinite(belief.mean).all()
        assert np.linalg.eigvalsh(np.float64(belief.covariance)).min() > 0
    (matrix,), (noise,) = exact_transitions(dynamics, steps[:1])
    looks, offset, blur = map(np.float64, emission)
    mean, covariance = np.zeros(STATES), np.eye(STATES)
    for now in range(count - 3000, count):  # long enough to forget its start
        mean, covariance = matrix @ mean, matrix @ covariance @ matrix.T + noise
        gain = seen[now] * np.linalg.solve(looks @ covariance @ looks.T + blur, looks @ covariance).T
        mean, covariance = mean + gain @ (observed[now] - offset - looks @ mean), covariance - gain @ looks @ covariance
    assert np.asarray(filtered.state.mean[-1]) == pytest.approx(mean, abs=2e-3)
    assert np.asarray(filtered.state.covariance[-1]) == pytest.approx(covariance, rel=1e-2, abs=1e-7)
