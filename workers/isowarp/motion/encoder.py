"""What the tracker needs of an encoder. There are two: the patient's own modes, and the paper's network."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Voxels
from isowarp.motion.dynamics import Dynamics
from isowarp.motion.experience import Values


@dataclass(frozen=True, eq=False)
class Encoded:
    latent: Values
    agreement: float
    """The correlation of the frame, with its motion undone, and the reference."""
    shift_mm: Values = field(default_factory=lambda: np.zeros(3))
    """How far the whole patient has moved, along the array's axes. It is held, and not forecast."""
    shifted: bool = False
    """Whether that shift happened just now."""


class Encoder(Protocol):
    nodes: Grid
    dynamics: Dynamics | None
    """The prior, if one was trained together with the encoder."""

    def encode(self, frame: Voxels, previous: Encoded | None, least_agreement: float) -> Encoded:
        """`previous` is the last frame that was explained. Below `least_agreement`, an encoder may search further."""

    def decode(self, latent: Values) -> Voxels:
        """The field of nodes from the reference to the frame."""


@dataclass(frozen=True)
class Brightness:
    """Scales frames to about 0 to 1, by the reference alone, so that no later frame has a say."""

    low: float
    span: float

    @classmethod
    def of(cls, reference: Voxels) -> "Brightness":
        low, high = np.percentile(reference, (1, 99))
        if high <= low:
            raise InputError("The reference frame is blank; choose another.")
        return cls(float(low), float(high - low))

    def scaled(self, frames: Voxels) -> Voxels:
        return np.asarray((frames - self.low) / self.span, np.float32)


def principal_axes(rows: Voxels, count: int) -> tuple[Values, Values]:
    """The leading left singular vectors of a few long rows, and their singular values. Both are padded with zeros."""
    energies, vectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    kept = min(count, int((energies > 1e-5 * energies[-1] + 1e-12).sum()))
    vectors, sizes = vectors[:, ::-1][:, :kept], np.sqrt(energies[::-1][:kept])
    return np.pad(vectors, [(0, 0), (0, count - kept)]), np.pad(sizes, (0, count - kept))
