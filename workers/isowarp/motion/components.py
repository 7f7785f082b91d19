"""The default encoder, which needs no training: the main modes of this patient's own first frames."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import jax.numpy as jnp
import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, LinearTransform, Voxels
from isowarp.kernels.filtering import resize, smooth
from isowarp.motion.dynamics import Dynamics
from isowarp.motion.encoder import Brightness, Encoded, principal_axes
from isowarp.motion.experience import Values
from isowarp.motion.matching import Match, Template, describe_at_rest, match
from isowarp.motion.nodes import node_grid, spacing_of, to_nodes
from isowarp.progress import Progress
from isowarp.registration.engine import solve

KEY_FRAMES = 24
SHIFT_MM = 2.0
"""A whole patient that moves further than this between frames has shifted. Less is followed slowly, as drift."""

_DRIFT_SHARE = 0.03
_SEARCH_MM = 15.0


class Components:
    """Registers a spread of the start-up's frames to the reference, and keeps their fields' principal components.

    A latent is the root mean square displacement that its mode adds, in mm, where the image has detail.
    """

    dynamics: Dynamics | None = None

    def __init__(self, startup: Sequence[Image], reference: int, count: int, progress: Progress) -> None:
        self.nodes, self._brightness = node_grid(startup[0].grid), Brightness.of(startup[reference].voxels)
        self._node_mm = spacing_of(self.nodes)
        fields, features = self._register(startup, reference, progress)
        variance = smooth(features.var(0), self.nodes.spacing[1] / self._node_mm)
        weight = 1 / (variance + np.median(variance, axis=(1, 2, 3), keepdims=True) + 1e-3)
        mean = features.mean(0)
        self._template = Template(jnp.asarray(mean), jnp.asarray(weight))

        # Where there is nothing to see, a field is only the regulariser's guess, and must not choose the modes.
        slopes = [np.gradient(mean[-1], axis=axis) ** 2 for axis in range(3) if mean.shape[1 + axis] > 1]
        detail = smooth(weight[-1] * sum(slopes), 9 / self._node_mm)
        mixes, sizes = principal_axes((fields * np.sqrt(detail / detail.sum())).reshape(len(fields), -1), count)
        self._modes: Voxels = np.tensordot((mixes / np.maximum(sizes, 1e-9)).T.astype(np.float32), fields, 1)
        free = np.array(self.nodes.shape) > 1
        shifts = np.broadcast_to(np.diag(free)[..., None, None, None], (3, *fields.shape[1:]))
        self._all_modes = jnp.asarray(np.concatenate([self._modes, shifts], dtype=np.float32))
        self._precision: Any = np.r_[len(fields) / (sizes**2 + 1e-3), [0.01] * 3].astype(np.float32)
        self._usual = np.median(mixes * sizes, axis=0)
        axes = [(-_SEARCH_MM, 0, _SEARCH_MM) if size > 8 else (0,) for size in self.nodes.shape]
        self._searched = np.array(list(product(*axes)))

    def encode(self, frame: Voxels, previous: Encoded | None, least_agreement: float) -> Encoded:
        scaled: Any = self._brightness.scaled(frame)
        held = previous.shift_mm if previous else np.zeros(3)

        def from_guess(latent: Values, shift_mm: Values) -> Match:
            guess: Any = np.r_[latent, shift_mm].astype(np.float32)
            return match(scaled, guess, self._all_modes, self._precision, self._template, self._node_mm)

        found = from_guess(previous.latent if previous else self._usual, held)
        if not float(found.agreement) >= least_agreement:
            tried = [found, *(from_guess(self._usual, held + step) for step in self._searched)]
            found = max(tried, key=lambda each: np.nan_to_num(float(each.agreement)))
        coefficients, normal = (np.asarray(part, np.float64) for part in (found.coefficients, found.normal))
        latent, moved = coefficients[:-3], coefficients[-3:] - held
        if np.linalg.norm(moved) > SHIFT_MM:
            return Encoded(latent, float(found.agreement), held + moved, shifted=True)
        # The modes take over the part of the shift that is not adopted, so that its noise stays out of the forecast.
        latent = latent + np.linalg.solve(normal[:-3, :-3], normal[:-3, -3:] @ moved) * (1 - _DRIFT_SHARE)
        return Encoded(latent, float(found.agreement), held + _DRIFT_SHARE * moved)

    def decode(self, latent: Values) -> Voxels:
        return np.asarray(np.tensordot(latent.astype(np.float32), self._modes, 1), np.float32)

    def _register(self, startup: Sequence[Image], reference: int, progress: Progress) -> tuple[Voxels, Voxels]:
        """The key frames' fields, and their features with the motion undone. A spoilt frame is left out."""
        keys, fixed = _key_frames(startup, reference), startup[reference]
        fields = {reference: np.zeros((3, *self.nodes.shape), np.float32)}
        for done, key in enumerate(keys):
            progress(done / len(keys), "Registering the first frames")
            if np.ptp(startup[key].voxels) > 0:
                solution = solve(fixed, startup[key], initial=LinearTransform())
                if solution.status == "succeeded":
                    fields[key] = to_nodes(solution.field, self.nodes)
        scaled: Any = self._brightness.scaled
        features = np.array([describe_at_rest(scaled(startup[k].voxels), f, self._node_mm) for k, f in fields.items()])
        likeness = np.corrcoef(features[:, -1].reshape(len(fields), -1))[0] if len(fields) > 1 else np.ones(1)
        sound = likeness > np.median(likeness) - 0.25
        if sound.sum() < 2:
            raise InputError("None of the first frames can be registered to the reference frame; choose another.")
        return np.array(list(fields.values()))[sound], features[sound]


def _key_frames(frames: Sequence[Image], reference: int) -> list[int]:
    """Each is the frame least like those already chosen, so that together they span the motion."""
    shape = np.minimum(frames[0].grid.shape, 32).tolist()
    small = np.array([resize(frame.voxels, shape).ravel() for frame in frames])
    keys, distances = [reference], np.full(len(frames), np.inf)
    while len(keys) <= min(KEY_FRAMES, len(frames) - 1):
        distances = np.minimum(distances, ((small - small[keys[-1]]) ** 2).sum(1))
        distances[keys] = -1
        keys.append(int(distances.argmax()))
    return keys[1:]
