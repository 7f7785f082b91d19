"""The registration network: where each contour point lies in the X-ray, and its weight."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import transformed
from isowarp.xray.edges import normalised_edges
from isowarp.xray.learned.flow import Update, correlation_pyramid
from isowarp.xray.learned.layers import Chain, Encoder, Layer, folded, read_at, unit_length
from isowarp.xray.learned.sizes import Size
from isowarp.xray.learned.weighting import Weighting
from isowarp.xray.matching import Comparison
from isowarp.xray.planes import Planes, planes, solve_planes

STRIP_PIXELS = np.arange(-4.0, 5, dtype=np.float32)
"""Where, across the contour, a point is looked for around the end of its flow."""
SHARPNESS = 12.0
"""Turns a correlation into the logarithm of a likelihood."""


class Features(NamedTuple):
    """Of unit length, and zero where the image is not valid."""

    fine: Array
    coarse: Array


class Matches(NamedTuple):
    flows: Array
    """(iterations, points, 2), in pixels."""
    strip: Array
    """The log-likelihood of each of `STRIP_PIXELS`."""
    places: Array
    weights: Array


def network_input(image: Array, valid: Array) -> Array:
    """Normalised edges, which no gain or offset changes, and where they count."""
    return jnp.stack([*normalised_edges(image, valid), valid - 1], -1)


def valid_cells(valid: Array, side: int) -> Array:
    """The valid share of each of `side` × `side` cells, as one channel."""
    return folded(valid[..., None], len(valid) // side).mean(-1, keepdims=True)


class FeatureEncoder(eqx.Module):
    """The only part that sees the X-ray, and so the only one that the adaptations act on."""

    body: Encoder
    heads: list[Layer]

    def __init__(self, random: Generator, size: Size) -> None:
        self.body = Encoder(random, 3, size.widths, size.blocks)
        self.heads = [Layer(random, size.widths[0], size.widths[0]), Layer(random, size.widths[-1], size.features)]

    def __call__(self, prepared: Array) -> Features:
        found, valid = self.body(prepared), prepared[..., 2] + 1
        ends = zip(self.heads, (found[0], found[-1]), strict=True)
        return Features(*(unit_length(head(end)) * valid_cells(valid, len(end)) for head, end in ends))


class Network(eqx.Module):
    features: FeatureEncoder
    context: Encoder
    to_hidden: Layer
    update: Update
    sharpening: Chain
    weighting: Weighting
    size: Size = eqx.field(static=True)

    def __init__(self, random: Generator, size: Size) -> None:
        halved, strip = [width // 2 for width in size.widths], len(STRIP_PIXELS)
        self.features = FeatureEncoder(random, size)
        self.context = Encoder(random, 3, halved, size.blocks // 2)
        self.to_hidden = Layer(random, halved[-1], 2 * size.hidden, gain=0.5)
        self.update = Update(random, size)
        self.sharpening = Chain(random, (size.hidden + strip, size.hidden, strip), last_gain=0.1)
        self.weighting = Weighting(random, size.hidden + 9, size.hidden)
        self.size = size

    def encode(self, seen: Comparison) -> tuple[Features, Features, Array]:
        """The DRR's features, the X-ray's, and the DRR's context."""
        drr, xray = network_input(seen.drr, seen.valid), network_input(seen.xray, seen.valid)
        return self.features(drr), self.features(xray), self.to_hidden(self.context(drr)[-1])

    def flow(self, ours: Features, theirs: Features, context: Array) -> tuple[Array, Array]:
        volumes = correlation_pyramid(ours.coarse, theirs.coarse, len(self.size.radii))
        flows, hidden = self.update(volumes, context, self.size)
        return flows * self.size.cell_pixels, hidden

    def match(self, seen: Comparison, ours: Features, theirs: Features, flows: Array, hidden: Array) -> Matches:
        """Read the flow at the points, sharpen it across each contour, and weigh the matches.

        Bones overlap in an X-ray and move apart when the patient turns, so no one flow holds for a whole cell.
        The search across each point's own contour takes the place of RAFT's upsampling.
        """
        pixels, count = self.size.pixels, len(seen.places)
        read = read_at(jnp.concatenate([hidden, *flows], -1), seen.places, pixels)
        state, flows = read[:, : self.size.hidden], read[:, self.size.hidden :].reshape(count, -1, 2).swapaxes(0, 1)
        ends = seen.places + flows[-1]
        along = ends[:, None] + STRIP_PIXELS[:, None] * seen.normals[:, None]
        fits = (read_at(theirs.fine, along, pixels) * read_at(ours.fine, seen.places, pixels)[:, None]).sum(-1)
        strip = jax.nn.log_softmax(SHARPNESS * fits + self.sharpening(jnp.concatenate([state, fits], -1)))
        shift = jnp.exp(strip) @ STRIP_PIXELS
        places = ends + shift[:, None] * seen.normals

        spread = jnp.exp(strip) @ STRIP_PIXELS**2 - shift**2
        likeness = (read_at(ours.coarse, seen.places, pixels) * read_at(theirs.coarse, places, pixels)).sum(-1)
        valid = read_at(seen.valid[..., None], jnp.stack([seen.places, places]), pixels)[..., 0]
        equations, pixel_mm = equations_of(seen, lax.stop_gradient(places)), pixel_mm_of(seen)
        # How a match sits with the rigid motion that all the others suggest.
        twist = solve_planes(equations, lax.stop_gradient(valid[0] / (0.5 + spread)))
        missed = jnp.abs((equations.rows * twist).sum(-1) - equations.distances_mm) / pixel_mm
        moved = jnp.abs(((places - seen.places) * seen.normals).sum(-1))
        evidence = [*map(jnp.log1p, (spread, missed, moved, shift**2)), fits.max(-1), fits.mean(-1), likeness, *valid]
        depth = jnp.linalg.norm(seen.points_mm - seen.beam[:, 3], axis=-1) / pixel_mm
        positions = jnp.column_stack([seen.places - pixels / 2, depth - depth.mean()]) * (2 / pixels)
        weights = self.weighting(positions, jnp.concatenate([state, jnp.stack(evidence, -1)], -1))
        return Matches(flows, strip, places, weights * valid[0])


def pixel_mm_of(seen: Comparison) -> Array:
    """At the depth of the points."""
    depth_mm: Array = jnp.linalg.norm(seen.points_mm.mean(0) - seen.beam[:, 3])
    return depth_mm * jnp.sqrt((seen.beam[:, 0] ** 2).sum())


def equations_of(seen: Comparison, places: Array) -> Planes:
    """For a twist about the middle of the points."""
    rays = jnp.stack(transformed(seen.beam[:, :3], [*places.T, jnp.ones(len(places))]), -1)
    return planes(seen.points_mm, seen.gradients, seen.beam[:, 3], rays, seen.points_mm.mean(0))


@compiled
def correspond(network: Network, seen: Comparison) -> tuple[Array, Array]:
    """As `matching.Correspondences`. The points are weighed in interleaved sets of the size that it was trained on."""
    ours, theirs, context = network.encode(seen)
    flows, hidden = network.flow(ours, theirs, context)

    def match(*parts: Array) -> Matches:
        return network.match(Comparison(*seen[:3], *parts, seen.beam), ours, theirs, flows, hidden)  # type: ignore[call-arg]

    found = jax.vmap(match, 1, 1)(*(part.reshape(network.size.points, -1, part.shape[-1]) for part in seen[3:7]))
    return found.places.reshape(-1, 2), found.weights.ravel()
