"""The three adaptations to X-rays that have neither a CT nor a pose."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from scipy import stats

from isowarp.errors import InputError
from isowarp.geometry import Voxels
from isowarp.geometry.projection import Camera, Radiograph
from isowarp.kernels.filtering import interpolation_matrix
from isowarp.settings.xray import Bone
from isowarp.xray.edges import interior
from isowarp.xray.learned.critics import PatchCritic, barlow_twins
from isowarp.xray.learned.layers import Chain
from isowarp.xray.learned.network import Network, network_input
from isowarp.xray.learned.objective import Pair
from isowarp.xray.learned.sizes import Size
from isowarp.xray.learned.styles import restyled, standardised
from isowarp.xray.learned.transfer import Stylist, detail
from isowarp.xray.views import View

FEATURE_TERMS = ("feature adversary", "feature critic", "Barlow Twins")
STYLE_TERMS = ("style adversary", "style critic", "style contrast")


class Adapters(NamedTuple):
    """Needed only while training."""

    feature_critic: PatchCritic
    projector: Chain
    stylist: Stylist
    style_critic: PatchCritic

    @classmethod
    def untrained(cls, random: Generator, size: Size) -> "Adapters":
        return cls(
            PatchCritic(random, size.features, size.critic, 1),
            Chain(random, (size.features, *size.projector)),
            Stylist(random, size),
            PatchCritic(random, 2, 2 * size.critic, 4),
        )


class Unpaired(NamedTuple):
    """A part of a real X-ray, or a batch of them."""

    image: Array
    twin: Array
    """The same in a random style."""
    valid: Array
    noise: Array


class RealXrays:
    def __init__(self, images: Sequence[Voxels], size: Size, bone: Bone) -> None:
        self._pixels, self._windows = size.pixels, []
        for number, image in enumerate(images, start=1):
            try:
                self._windows.append(upright_window(image, 2 * size.pixels, bone))
            except InputError as error:
                raise InputError(f"X-ray {number}: {error}") from None

    def draw(self, random: Generator) -> Unpaired:
        window, pixels = self._windows[random.integers(len(self._windows))], self._pixels
        step = random.uniform(1.4, 2)
        down, across = (
            interpolation_matrix(first + step * np.arange(pixels), 2 * pixels, width=step)[:: random.choice([1, -1])]
            for first in random.uniform(0, (2 - step) * pixels, 2)
        )
        image, valid = down @ window @ across.T
        valid = (valid > 0.99).astype(np.float32)
        image = standardised(image, valid)
        parts = (image, restyled(image, valid, random), valid, random.standard_normal(image.shape, np.float32))
        return Unpaired(*parts)  # type: ignore[arg-type]


def upright_window(pixels: Voxels, side: int, bone: Bone = "unknown") -> Voxels:
    """An X-ray's field, rising with attenuation, and where it is valid.

    There is no CT to try each polarity against. But a patient is mostly thicker in the middle of the field than at its
    rim, and the few X-rays that this turns the wrong way only add to the styles.
    """
    ahead, found = np.array([0, 0, 1.0]), []
    for view in View.either_way(Radiograph(pixels, Camera(np.eye(3, 4))), ahead):
        window = view.window(view.field.box, ahead, side, 0)
        found.append(np.stack([window.image, interior(window.exposed)]))
    if bone != "unknown":
        return found[bone == "dark"]
    image, valid = found[0]
    outwards = (stats.zscore(np.argwhere(valid)) ** 2).sum(1)
    return found[bool(stats.spearmanr(image[valid > 0], outwards).statistic > 0)]


def feature_terms(network: Network, adapters: Adapters, pairs: Pair, real: Unpaired) -> dict[str, Array]:
    """For as many simulated X-rays as real ones."""
    # All are encoded under one mask, or its outline would tell the critic which is which.
    valid = real.valid * pairs.seen.valid
    images = jnp.concatenate([real.image, pairs.seen.xray, real.twin, pairs.plain])
    features = jax.vmap(network.features)(jax.vmap(network_input)(images, jnp.tile(valid, (4, 1, 1)))).coarse
    first, second = jnp.split(features, 2)
    (own, simulated), critic = jnp.split(first * first.shape[-1] ** 0.5, 2), adapters.feature_critic
    return {
        "feature adversary": lax.stop_gradient(critic).error(own, valid, 0),
        "feature critic": critic.own_loss(lax.stop_gradient(own), lax.stop_gradient(simulated), valid),
        "Barlow Twins": barlow_twins(adapters.projector, first, second, jnp.tile(valid, (2, 1, 1))),
    }


def style_terms(adapters: Adapters, plain: Array, valid: Array, real: Unpaired) -> tuple[dict[str, Array], Array]:
    """The terms, and the DRRs `plain` in the real style."""
    stylist, critic, valid = adapters.stylist, adapters.style_critic, valid * real.valid
    # A real X-ray must come through with its content too, which is the paper's identity term.
    before = jnp.concatenate([plain, real.image[:1]])
    after = jax.vmap(stylist)(before, jnp.concatenate([real.noise, real.noise[:1]]))
    made, true = (jax.vmap(detail)(images) * valid[..., None] for images in (after[:-1], real.image))
    return {
        "style adversary": lax.stop_gradient(critic).error(made, valid, 1),
        "style contrast": jax.vmap(stylist.contrast)(before, after).mean(),
        "style critic": critic.own_loss(true, lax.stop_gradient(made), valid),
    }, lax.stop_gradient(after[:-1])
