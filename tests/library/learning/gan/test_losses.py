from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from isowarp.kernels.filtering import smooth
from isowarp.learning.gan.cohort import Cohort
from isowarp.learning.gan.generator import Guess, Stage, look, predict
from isowarp.learning.gan.lessons import Lessons, first_state
from isowarp.learning.gan.losses import contest, velocity_gradient
from isowarp.learning.gan.views import levels_of
from isowarp.learning.training import train
from isowarp.progress import silent
from isowarp.registration.diffeomorphisms import exponential
from isowarp.registration.equations import cost, warp
from tests.support import gan


def taught(**changes):
    """The cohort, and the run of a training on it."""
    settings = replace(gan.SETTINGS, **changes)
    cohort = Cohort.gathered([lambda seed=seed: gan.patient(seed) for seed in (1, 2, 3)], settings, silent)
    return cohort, train(first_state(cohort.design), Lessons(cohort), steps=settings.steps, seed=0)


def late(run, term):
    return np.mean(run.curves[term][-30:])


def levels(cohort):
    return levels_of(cohort.design, cohort.views[0], cohort.views[1], np.eye(4))


@pytest.mark.parametrize("form", ["svf", "epdiff"])
def test_the_image_term_teaches_the_generator_to_match(form):
    run = taught(form=form, adversarial=0)[1]
    assert late(run, "images") < 0.4 * np.mean(run.curves["images"][:5])
    assert set(run.curves) == {"step", "images", "velocity"}


def test_the_velocity_term_trades_the_match_for_a_smoother_field():
    loose, stiff = (taught(smoothness=weight, adversarial=0)[1] for weight in (0.02, 2))
    assert late(stiff, "velocity") / 2 < 0.5 * late(loose, "velocity") / 0.02
    assert late(stiff, "images") > 1.5 * late(loose, "images")


@pytest.fixture(scope="module")
def contested_run():
    """A generator that is too stiff to match, so that the discriminator has something to catch."""
    with pytest.MonkeyPatch.context() as patch:
        gan.shrink(patch)
        return taught(smoothness=100, steps=400, learning_rate=0.05)


def test_the_discriminator_learns_to_catch_a_generator_that_matches_badly(contested_run):
    run = contested_run[1]
    assert run.curves["discriminator"][0] == pytest.approx(np.log(2), abs=0.05)
    assert late(run, "discriminator") < 0.55
    assert late(run, "adversarial") > 0.9


def test_the_adversarial_pull_leads_to_an_image_that_the_discriminator_believes(contested_run):
    cohort, run = contested_run
    level, discriminator = levels(cohort)[-1], run.state.networks.discriminator

    def contested(field):
        sight = look(level, Guess(field, field, field))[0]
        pull, _, terms = contest(discriminator, level, sight, 1.0)
        return np.subtract(pull, sight.equations.slope), terms["adversarial"]

    pull, before = contested(jnp.zeros((3, 1, 16, 16)))
    step = jnp.asarray(0.3 * pull / np.abs(pull).max())
    assert contested(-step)[1] < before < contested(step)[1]


def test_the_adversarial_term_reaches_the_generator_and_without_it_there_is_no_discriminator():
    fields = []
    for weight in (0, 10):
        cohort, run = taught(adversarial=weight, steps=60)
        assert (run.state.networks.discriminator is None) == (weight == 0)
        fields.append(predict(run.state.networks.generator, cohort.design, levels(cohort)).field)
    assert np.abs(np.subtract(*fields)).max() > 0.05


def test_carrying_the_pull_along_paths_follows_the_gradient_through_the_integrator():
    stage = Stage(levels(taught(steps=1, adversarial=0)[0])[-1], 8.0, 0.001)
    metric = stage.metric((1, 16, 16))
    velocity = np.zeros((3, 1, 16, 16), np.float32)
    velocity[1:, 0] = 5 + gan.motion_mm(9)[:, ::2, ::2]
    # The images are placed so that this motion of two nodes nearly matches them.
    placed = stage.level.fixed_to_moving_index.at[1:3, 3].add(-2.5)
    stage = stage._replace(level=stage.level._replace(fixed_to_moving_index=placed))

    def energy(v):
        warped, weight = warp(stage.level, exponential(v, metric.spacing_mm))
        return (
            256 * cost(stage.level, warped, jax.lax.stop_gradient(weight)).mean()
            + 0.001 / 128 * (metric.momentum(v) * v).sum()
        )

    @jax.jit
    def gradients(v):
        pull = jnp.stack(
            look.__wrapped__(stage.level, Guess(v, v, exponential(v, metric.spacing_mm)))[0].equations.slope
        )
        return jax.grad(energy)(v), *(velocity_gradient(stage, v, pull, stationary=s)[0] for s in (True, False))

    exact, carried, uncarried = (smooth(np.asarray(each), (0, 1, 1)).ravel() for each in gradients(velocity))
    ours, plain = (each @ exact / np.linalg.norm(each) / np.linalg.norm(exact) for each in (carried, uncarried))
    assert 1 - ours < min(0.15, 0.7 * (1 - plain))
