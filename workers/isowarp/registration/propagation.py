"""Carrying structures through a registration, from the moving image onto the fixed one."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from isowarp.geometry import Box, DisplacementField, Grid, Image, Points, Transform, Voxels
from isowarp.geometry.labels import mask_box
from isowarp.geometry.rasterising import grid_box, occupancy, own_grid, pitch_for
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from isowarp.registration.transforms import field_on, invert, map_points, resample

_MOST_SAMPLES = 16_000_000
_SEARCH_NODES = 200_000
_POINT_TOLERANCE_MM = 0.1


class Carrier:
    """Holds what the structures of one registration share."""

    def __init__(self, fixed: Image, moving: Grid, fixed_to_moving: Transform) -> None:
        self.fixed, self.moving, self.transform = fixed, moving, fixed_to_moving

    def carry(self, structure: Structure) -> Structure:
        grid, notes = self.fixed.grid, [structure.note]
        traced = Structure(structure.name)
        if structure.has_volume:
            indices = self.moving.to_index(np.concatenate(structure.contours))
            if _at_edge(indices, self.moving):
                notes.append("It reaches the edge of the moving scan, so it may be incomplete.")
            thickest_mm = max(slab.upper_mm - slab.lower_mm for slab in structure.slabs)
            if box := self._box(np.concatenate(structure.contours), thickest_mm):
                filled, cuts = self._warp(structure, box)
                traced = trace(structure.name, filled, grid.cropped(box))
                notes += cuts
            if not traced.has_volume:
                notes.append("Nothing of it is left: it lies outside the fixed scan, or is thinner than its voxels.")
        points, *lines = (self._to_fixed(part) for part in (structure.points_mm, *structure.lines))
        if lost := sum(int(np.isnan(part[:, 0]).sum()) for part in (points, *lines)):
            notes.append(f"The registration does not reach {lost} of its points, which were left out.")
        points, *lines = (part[np.isfinite(part[:, 0])] for part in (points, *lines))
        return replace(
            structure,
            slabs=traced.slabs,
            normal=traced.normal,
            frame_of_reference=grid.frame_of_reference,
            points_mm=points,
            lines=tuple(line for line in lines if len(line)),
            note=" ".join(filter(None, notes)),
        )

    @cached_property
    def _lattice(self) -> tuple[Points, Points, float]:
        """Sparse points of the fixed image, where they land, and a bound in mm on the gaps between them."""
        field = self.transform
        grid = field.grid if isinstance(field, DisplacementField) else self.fixed.grid
        pitch_mm = np.cbrt(grid.extent_mm.prod() / _SEARCH_NODES)
        strides = np.maximum(pitch_mm // grid.spacing, 1).astype(int)
        sparse = tuple(slice(0, size, stride) for size, stride in zip(grid.shape, strides.tolist(), strict=True))
        nodes = grid.to_patient(np.moveaxis(np.mgrid[sparse], 0, -1))
        landed = (
            nodes + field.displacement_mm[sparse] if isinstance(field, DisplacementField) else map_points(field, nodes)
        )
        gaps = (np.nanmax(np.abs(np.diff(landed, axis=axis)), initial=0) for axis in range(3))
        return nodes, landed, float(sum(gaps) + max(strides * grid.spacing))

    def _box(self, vertices: Points, margin_mm: float = 0) -> Box | None:
        """The part of the fixed grid that can land among the vertices, so that the rest need not be warped."""
        (nodes, landed, gap_mm), grid = self._lattice, self.fixed.grid
        reach_mm = gap_mm + margin_mm
        near = ((landed > vertices.min(axis=0) - reach_mm) & (landed < vertices.max(axis=0) + reach_mm)).all(axis=-1)
        return grid_box(grid, grid.to_index(nodes[near]), gap_mm / 2 / np.array(grid.spacing)) if near.any() else None

    def _within(self, box: Box) -> Transform:
        """Only the needed part of a field, because the whole of a large one takes seconds to load for sampling."""
        field, grid = self.transform, self.fixed.grid
        if not isinstance(field, DisplacementField):
            return field
        if not field.grid.matches(grid):
            box = grid_box(field.grid, field.grid.to_index(grid.cropped(box).corners), 0) or np.s_[:1, :1, :1]
        return DisplacementField(field.displacement_mm[box], field.grid.cropped(box))

    def _warp(self, structure: Structure, box: Box) -> tuple[Voxels, list[str]]:
        part, transform, notes = self.fixed.grid.cropped(box), self._within(box), []
        if structure.slabs[0].lower_mm == structure.slabs[0].upper_mm:
            structure = trace(structure.name, occupancy(structure, self.moving), self.moving)
            if not structure.has_volume:
                return np.zeros(part.shape, dtype=np.float32), []
        source = own_grid(structure, max(min(part.spacing), pitch_for(structure, _MOST_SAMPLES)))
        if isinstance(transform, DisplacementField):
            transform = field_on(transform, part)
        # A shift of exactly half a slice would give 0.5 wherever neighbouring slices differ, and much of that is lost.
        nudged = replace(source, origin=tuple(source.to_patient((0.01, 0, 0))))
        filled = resample(Image(occupancy(structure, source), nudged, "SEG"), part, transform).voxels
        inside = filled > 0.5
        if not inside.any():
            return filled, []
        ends = np.transpose([(side.start, side.stop - 1) for side in mask_box(inside)])
        if _at_edge(ends + np.array([side.start for side in box]), self.fixed.grid):
            notes.append("It is cut by the edge of the fixed scan.")
        if isinstance(transform, DisplacementField):
            undefined = np.isnan(transform.displacement_mm[..., 0])
            if undefined.any() and (ndimage.binary_dilation(inside) & undefined).any():
                notes.append("It is cut where the registration is undefined.")
        if self.fixed.scanned is not None and (share := 1 - self.fixed.scanned[box][inside].mean()) > 0.005:
            notes.append(f"{share:.0%} of it lies outside the fixed scan's field of view.")
        return filled, notes

    def _to_fixed(self, points: Points) -> Points:
        """NaN for a point on which no point of the fixed image lands."""
        if not len(points) or not (box := self._box(points)):
            return np.full_like(points, np.nan)
        transform = self._within(box)
        extent_mm = np.ptp(points, axis=0)[::-1]
        shape = np.minimum(np.ceil(extent_mm / 2), 60) + 1
        spacing = np.maximum(extent_mm / np.maximum(shape - 1, 1), 0.01)
        found = map_points(invert(transform, Grid(shape, spacing, points.min(axis=0))), points)
        # The inverse was interpolated between nodes; the forward transform has the last word.
        missed = ~(np.linalg.norm(map_points(transform, np.nan_to_num(found)) - points, axis=1) <= _POINT_TOLERANCE_MM)
        for index in np.flatnonzero(missed & (len(points) > 1))[:50]:
            found[index], missed[index] = self._to_fixed(points[index : index + 1])[0], False
        found[missed] = np.nan
        return found


def _at_edge(indices: Points, grid: Grid) -> bool:
    """Whether any index lies in the grid's outermost voxels or beyond. A 2D image has no edge across its plane."""
    sizes = np.array(grid.shape)
    return bool((((indices < 0.01) | (indices > sizes - 1.01)) & (sizes > 1)).any())
