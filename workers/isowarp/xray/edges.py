"""What X-rays and DRRs are compared by: their gradients, less the local mean, against their local strength.

Scatter, the heel effect and soft tissue add a smooth offset and a smooth gain, and this removes both. Arrays end in
(rows, columns); edges have an axis of two components before those.
"""

import jax.numpy as jnp
from jax import Array

from isowarp.kernels.differences import neighbour
from isowarp.kernels.filtering import smooth

NEIGHBOURHOOD_PIXELS = 3.0
_NOISE_PIXELS = 0.7
_FAINT = 0.05


def blurred(images: Array, sigma_pixels: float = NEIGHBOURHOOD_PIXELS) -> Array:
    return smooth(images[..., None, :, :], (0, sigma_pixels, sigma_pixels))[..., 0, :, :]


def interior(valid: Array) -> Array:
    """One where a gradient reads only valid pixels."""
    return (blurred(valid.astype(jnp.float32), 1.0) > 0.97).astype(jnp.float32)


def edges(images: Array, valid: Array) -> Array:
    """Linear in the images, so it applies to their derivatives too. The components run along columns and rows."""
    soft = blurred(images, _NOISE_PIXELS)[..., None, :, :]
    weight = valid[..., None, :, :]
    slopes = jnp.concatenate([neighbour(soft, axis, 1) - neighbour(soft, axis, -1) for axis in (2, 1)], -3) * weight
    return (slopes - blurred(slopes) / jnp.maximum(blurred(weight), 1e-3)) * weight


def local_product(first: Array, second: Array) -> Array:
    return blurred(first[..., 0, :, :] * second[..., 0, :, :] + first[..., 1, :, :] * second[..., 1, :, :])


def faintest(energy: Array, valid: Array) -> Array:
    """The energy below which an image counts as flat, from its own typical energy."""
    axes = (-2, -1)
    typical = (jnp.sqrt(energy) * valid).sum(axes, keepdims=True) / (valid.sum(axes, keepdims=True) + 1)
    return _FAINT * typical**2 + 1e-12


def normalised_edges(images: Array, valid: Array) -> Array:
    """Of about unit length wherever there is structure, so that no strong edge outweighs the rest."""
    found = edges(images, valid)
    energy = local_product(found, found)
    return found / jnp.sqrt(energy + faintest(energy, valid))[..., None, :, :]
