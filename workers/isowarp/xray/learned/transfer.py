"""Contrastive unpaired translation (Park et al.), from a DRR to the style of the real X-rays.

It only makes training images. No X-ray is ever redrawn before a patient is located in it.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from numpy.random import Generator

from isowarp.xray.edges import blurred
from isowarp.xray.learned.layers import Chain, Encoder, Layer, unfolded, unit_length
from isowarp.xray.learned.sizes import Size

_TEMPERATURE = 0.07
_PATCHES = 12
"""So many patches each way are compared, on each of the encoder's levels."""


def detail(image: Array) -> Array:
    """A standardised image as two channels of like strength: itself, and its fine structure."""
    return jnp.stack([image / 2, 8 * (image - blurred(image, 1.5))], -1)


class Stylist(eqx.Module):
    encoder: Encoder
    rising: Layer
    head: Chain
    embedders: list[Chain]

    def __init__(self, random: Generator, size: Size) -> None:
        widths = size.generator
        self.encoder = Encoder(random, 2, widths, size.generator_blocks)
        self.rising = Layer(random, widths[1], 4 * widths[0])
        # It starts by changing almost nothing, so that its first images do the registration network no harm.
        self.head = Chain(random, (widths[0], 8), 3, 0.01)
        self.embedders = [Chain(random, (width, 2 * width, 2 * width)) for width in widths]

    def __call__(self, image: Array, noise: Array) -> Array:
        """The image in the learned style. That includes how much of the white `noise` each place gets."""
        fine, coarse = self.encoder(detail(image))
        change = unfolded(self.head(jax.nn.relu(fine + unfolded(self.rising(coarse)))))
        return image + 0.3 * change[..., 0] + 0.01 * jnp.exp(change[..., 1].clip(-4, 4)) * noise

    def contrast(self, before: Array, after: Array) -> Array:
        """PatchNCE: each patch of `after` must be more like its own place in `before` than like any other place."""
        losses = []
        levels = zip(self.embedders, self.encoder(detail(before)), self.encoder(detail(after)), strict=True)
        for embed, *both in levels:
            stride = len(both[0]) // _PATCHES
            keys, queries = (unit_length(embed(each[::stride, ::stride].reshape(-1, each.shape[-1]))) for each in both)
            likeness = queries @ jax.lax.stop_gradient(keys).T / _TEMPERATURE
            losses.append(-jnp.diagonal(jax.nn.log_softmax(likeness)).mean())
        return jnp.stack(losses).mean()
