"""What the registration network is trained to lower, on a simulated pair whose motion is known."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from isowarp.xray.learned.layers import in_cells, read_at, tents, unit_length
from isowarp.xray.learned.network import SHARPNESS, STRIP_PIXELS, Network, equations_of, pixel_mm_of
from isowarp.xray.matching import Comparison
from isowarp.xray.planes import solve_planes

_DISCOUNT = 0.8
_DEPTH_SHARE = 0.1
"""One view hardly shows depth, and its error would drown the rest."""


class Pair(NamedTuple):
    seen: Comparison
    true_mm: Array
    """Where the contour points really are."""
    true_places: Array
    plain: Array
    """The X-ray's view, drawn as a DRR."""


def registration_terms(network: Network, pair: Pair) -> dict[str, Array]:
    """The terms, of which the first two are distances in pixels."""
    seen, size = pair.seen, network.size
    ours, theirs, context = network.encode(seen)
    found = network.match(seen, ours, theirs, *network.flow(ours, theirs, context))
    shown = read_at(seen.valid[..., None], jnp.stack([seen.places, pair.true_places]), size.pixels).prod(0)[:, 0]
    shown /= shown.sum() + 1

    twist = solve_planes(equations_of(seen, found.places), found.weights + 1e-4)
    missed = seen.points_mm + jnp.cross(twist[:3], seen.points_mm - seen.points_mm.mean(0)) + twist[3:] - pair.true_mm
    rays = unit_length(pair.true_mm - seen.beam[:, 3])
    missed -= (1 - _DEPTH_SHARE) * rays * (missed * rays).sum(-1, keepdims=True)

    errors = pair.true_places - seen.places - found.flows
    discounts = _DISCOUNT ** jnp.arange(size.iterations)[::-1]
    across = jnp.abs(((pair.true_places - found.places) * seen.normals).sum(-1))

    side = len(theirs.coarse)
    likeness = read_at(ours.coarse, seen.places, size.pixels) @ theirs.coarse.reshape(side * side, -1).T
    column, row = tents(in_cells(pair.true_places, size.cell_pixels).T, side)
    true_cells = (row[:, :, None] * column[:, None]).reshape(likeness.shape)
    true_strip = tents(lax.stop_gradient((errors[-1] * seen.normals).sum(-1)) - STRIP_PIXELS[0], len(STRIP_PIXELS))
    surprise = -(true_cells * jax.nn.log_softmax(SHARPNESS * likeness)).sum(-1) - (true_strip * found.strip).sum(-1)
    return {
        # The logarithm keeps a pair that cannot be solved in one step from ruling its batch.
        "pose": 2 * jnp.log1p(_length(missed / pixel_mm_of(seen)).mean() / 2),
        "flow": (discounts @ _length(errors) / discounts.sum() + across) @ shown,
        "correlation": surprise @ shown,
    }


def _length(vectors: Array) -> Array:
    return jnp.sqrt((vectors**2).sum(-1) + 1e-4)
