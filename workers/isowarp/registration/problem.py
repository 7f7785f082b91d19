"""What every deformable method is given, and the coarse-to-fine loop that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jax import Array

from isowarp.geometry import Grid, Landmarks, Matrix, Voxels
from isowarp.kernels.layers import Layer
from isowarp.registration.pyramid import Pair, build_pyramid, shared_box
from isowarp.registration.report import Report
from isowarp.registration.scan import Scan
from isowarp.registration.similarity import Kind

MARGIN_MM = 20.0


@dataclass(frozen=True, eq=False)
class Problem:
    """Two prepared scans after the linear stage."""

    fixed: Scan
    moving: Scan
    fixed_to_moving: Matrix
    kind: Kind
    landmarks: Landmarks | None
    report: Report
    agreement: float = 0.0
    """How well the images already correlate, as the linear stage measured it."""
    matching_kind: Kind = "correlation"
    """The data term that aligned the images: "mind" if their contrasts differ, whatever `kind` the user asked for."""

    def box(self, *, tight: bool = False) -> Grid:
        """The part of the fixed grid that the pyramid covers."""
        return shared_box(self.fixed, self.moving, self.fixed_to_moving, MARGIN_MM, tight=tight)

    def pyramid(self, scales_mm: Sequence[float], *, tight: bool = False) -> list[Pair]:
        pairs = build_pyramid(
            self.fixed, self.moving, self.fixed_to_moving, scales_mm, margin_mm=MARGIN_MM, tight=tight
        )
        return [replace(pair, landmarks=self.landmarks) for pair in pairs]

    def descend(
        self,
        pairs: Sequence[Pair],
        solve: Callable[[Pair, Voxels | Array], Voxels | Array],
        *,
        every: int = 2,
        start: Layer | None = None,
    ) -> Layer:
        """Carry a field of nodes through the levels; `solve` improves it on each."""
        field = start
        work = np.cumsum([0, *(pair.grid.size for pair in pairs)])
        for index, pair in enumerate(pairs):
            self.report.advance(0.3 + 0.6 * work[index] / work[-1], f"Deforming at {pair.scale_mm:.2g} mm")
            nodes: Grid = pair.node_grid(every)
            values = field.on(nodes).resident if field else np.zeros((3, *nodes.shape), np.float32)
            field = Layer(solve(pair, values), nodes)
        self.report.choose("levels_mm", [round(pair.scale_mm, 2) for pair in pairs])
        assert field is not None  # noqa: S101
        return field
