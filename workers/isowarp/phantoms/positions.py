"""The grids on which a scanner stores one patient who lies in different positions."""

import numpy as np

from isowarp.geometry import Grid

ORIENTATIONS = {
    "HFS": ((1, 0, 0), (0, 1, 0)),
    "HFP": ((-1, 0, 0), (0, -1, 0)),
    "FFS": ((-1, 0, 0), (0, 1, 0)),
    "FFP": ((1, 0, 0), (0, -1, 0)),
    "HFDL": ((0, -1, 0), (1, 0, 0)),
    "HFDR": ((0, 1, 0), (-1, 0, 0)),
    "FFDL": ((0, 1, 0), (1, 0, 0)),
    "FFDR": ((0, -1, 0), (-1, 0, 0)),
}
"""DICOM's ImageOrientationPatient for each PatientPosition: the LPS direction along a row, and down a column."""


def in_position(grid: Grid, position: str) -> Grid:
    """A head-first supine grid with square slices, as the scanner would hold the same volume in another position."""
    along_row, down_column = ORIENTATIONS[position]
    direction = np.array([np.cross(along_row, down_column), down_column, along_row])
    origin = grid.centre - ((np.array(grid.shape) - 1) / 2 * grid.spacing) @ direction
    return Grid(grid.shape, grid.spacing, origin, direction)
