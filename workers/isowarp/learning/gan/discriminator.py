"""The discriminator, which tells a well registered pair from one that the generator made."""

from itertools import pairwise, product
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.learning.gan.blocks import Floor, Mix, activated
from isowarp.learning.gan.design import Design

SOURCE_SHARE = 0.2
"""β: a well registered image is taken to be the target with this much of the source left in it."""


class Discriminator(NamedTuple):
    entry: Mix
    floors: list[Floor]
    dense: Mix
    head: Mix

    @classmethod
    def drawn(cls, design: Design, generator: np.random.Generator) -> Self:
        widths, depth, dimensions = design.size.widths, design.size.depth, design.dimensions
        return cls(
            Mix.drawn(2 * 2**dimensions, widths[0], generator),
            [Floor.drawn(above, width, depth, dimensions, generator) for above, width in pairwise(widths)],
            Mix.drawn(widths[-1], widths[-1], generator),
            Mix.drawn(widths[-1], 1, generator, gain=0.1),
        )

    def __call__(self, warped: Array, target: Array) -> Array:
        """The log odds that the pair is well registered. Both images are in `cells`."""
        values = activated(self.entry(jnp.concatenate([warped, target])))
        for floor in self.floors:
            values = floor(values)
        return self.head(activated(self.dense(values.mean((1, 2, 3)))))[0]


def cells(image: Array) -> Array:
    """The voxels around each node as channels, which makes the first layer a convolution of stride two."""
    z, y, x = (min(size, 2) for size in image.shape)
    return jnp.stack([image[a::z, b::y, c::x] for a, b, c in product(range(z), range(y), range(x))])


def adversarial_loss(discriminator: Discriminator, warped: Array, target: Array) -> Array:
    """−log p, which the generator lowers."""
    return jax.nn.softplus(-discriminator(warped, target))


def discriminator_loss(discriminator: Discriminator, source: Array, warped: Array, target: Array) -> Array:
    """Cross-entropy on one positive and one negative pair."""
    positive = SOURCE_SHARE * source + (1 - SOURCE_SHARE) * target
    return (adversarial_loss(discriminator, positive, target) + jax.nn.softplus(discriminator(warped, target))) / 2
