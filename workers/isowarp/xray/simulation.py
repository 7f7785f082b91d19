"""Simulated X-rays for tests and benchmarks, from a forward model that shares nothing with the solver's.

The CT is split into water and bone and projected plane by plane; a spectrum, scatter, blur, noise, a collimator and a
steel tool follow. Beyond its ends the CT is mirrored, so that the scan's edge gives nothing away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from isowarp.geometry import Image, Matrix, Points, Voxels
from isowarp.geometry.projection import Camera, Radiograph, pixel_places

# At 40, 50, 60, 80 and 100 keV: the shares of the signal, and attenuation per mm of water, cortical bone and steel.
_SPECTRUM = np.array([0.14, 0.25, 0.28, 0.23, 0.10], np.float32)
_PER_MM = np.array(
    [
        [0.0268, 0.0227, 0.0206, 0.0184, 0.0171],
        [0.1278, 0.0814, 0.0604, 0.0428, 0.0356],
        [2.86, 1.54, 0.95, 0.47, 0.29],
    ],
    np.float32,
)
_SOFT_HU, _CORTICAL_HU = 100.0, 1600.0


@dataclass(frozen=True)
class Acquisition:
    photons: float = 3000.0
    """Per pixel behind the patient's median thickness, as automatic exposure would set it."""
    scatter: float = 0.6
    """Scattered over primary signal there."""
    blur_pixels: float = 0.8
    collimated: float = 0.08
    """The largest share of the image's width that each blade covers."""
    tool: bool = True
    logarithmic: bool = False
    inverted: bool = False


def simulate(
    ct: Image,
    camera: Camera,
    shape: tuple[int, int],
    ct_to_xray: Matrix | None = None,
    acquisition: Acquisition | None = None,
    seed: int = 0,
) -> Radiograph:
    """The X-ray of (rows, columns) pixels that `camera` takes of the CT after the motion `ct_to_xray`."""
    chosen, random = acquisition or Acquisition(), np.random.default_rng(seed)
    posed = (camera if ct_to_xray is None else camera.after(ct_to_xray)).facing(ct.grid.centre)
    places = pixel_places(shape) / max(shape) - np.array(shape[::-1]) / max(shape) / 2
    steel_mm = _tool(places, random) if chosen.tool else np.zeros(shape)
    paths_mm = np.stack([*_paths_mm(ct, posed, shape), steel_mm], -1).astype(np.float32)
    unblocked = np.exp(-paths_mm @ _PER_MM) @ _SPECTRUM
    heel = 1 + 0.2 * places @ random.normal(size=2).clip(-1, 1)
    beam = _aperture(places, chosen.collimated, random) * heel
    primary = unblocked * beam
    behind = (beam > 0.5) & (paths_mm[..., 0] >= 0.3 * paths_mm[..., 0].max())
    typical = np.median(primary[behind]) if behind.any() else primary.max()
    # Scatter comes from where there is both beam and tissue, and spreads over much of the detector.
    sources = (primary * paths_mm[..., 0])[::4, ::4]
    haze = ndimage.zoom(ndimage.gaussian_filter(sources, max(shape) / 24), np.divide(shape, sources.shape), order=1)
    haze *= chosen.scatter * typical / max(np.median(haze[behind]) if behind.any() else 1, 1e-9)
    expected = ndimage.gaussian_filter(primary + haze, chosen.blur_pixels) * (chosen.photons / typical)
    counts = np.maximum(random.poisson(expected) + random.normal(0, 3, shape), 1)
    pixels = np.log(counts) if chosen.logarithmic else counts
    return Radiograph((pixels.max() - pixels if chosen.inverted else pixels).astype(np.float32), camera, "Simulated")


def _paths_mm(ct: Image, camera: Camera, shape: tuple[int, int]) -> list[Points]:
    """Millimetres of water and of bone. Each plane of voxels casts a scaled copy of itself on the middle plane."""
    grid = ct.grid
    source = grid.to_index(camera.source_mm)
    rays = camera.rays(pixel_places(shape)) @ grid.patient_to_index[:3, :3].T
    along = int(np.argmax(np.abs(rays[shape[0] // 2, shape[1] // 2]) * grid.spacing))
    others = [axis for axis in range(3) if axis != along]
    middle = (grid.shape[along] - 1) / 2
    hits = source[others] + rays[..., others] * ((middle - source[along]) / rays[..., along, None])
    low, high, size = hits.min((0, 1)), hits.max((0, 1)), max(shape)
    lattice = np.linspace(low, high, size).T
    lengthwise = int(np.argmax(np.abs(grid.direction)[:, 2]))
    shadows = np.zeros((2, size, size), np.float32)
    for index, plane in enumerate(np.ascontiguousarray(np.moveaxis(ct.voxels, along, 0))):
        if plane.max() > -950:
            scale = (index - source[along]) / (middle - source[along])
            down, across = (
                _tents(source[axis] + (places - source[axis]) * scale, grid.shape[axis], axis == lengthwise)
                for axis, places in zip(others, lattice, strict=True)
            )
            bone = np.clip((plane - _SOFT_HU) / (_CORTICAL_HU - _SOFT_HU), 0, None)
            water = np.clip(1 + np.minimum(plane, _SOFT_HU) / 1000, 0, None) * np.maximum(1 - bone, 0)
            shadows += down @ (np.stack([water, bone]) @ across.T)
    at = np.moveaxis((hits - low) / (high - low) * (size - 1), -1, 0)
    return [
        ndimage.map_coordinates(shadow, at, order=1, mode="nearest") / np.abs(rays[..., along]) for shadow in shadows
    ]


def _tents(places: Points, size: int, mirrored: bool) -> Voxels:
    if mirrored:
        places = np.clip(size - np.abs((places + 0.5) % (2 * size) - size) - 0.5, 0, size - 1)
    distances = np.abs(places.astype(np.float32)[:, None] - np.arange(size, dtype=np.float32))
    return np.asarray(np.maximum(1 - distances, 0, out=distances))


def _heading(degrees: ArrayLike) -> Points:
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def _aperture(places: Points, covered: float, random: np.random.Generator) -> Points:
    if not covered:
        return np.ones(places.shape[:2])
    blades = _heading(np.arange(0, 360, 90) + random.uniform(-5, 5))
    reach = np.tile(places.max((0, 1)), 2) - random.uniform(0.3, 1, 4) * covered
    return np.asarray(0.002 + np.clip((reach - places @ blades).min(-1) / 0.005, 0, 1))


def _tool(places: Points, random: np.random.Generator) -> Points:
    """A steel rod that reaches from outside the image to near its middle."""
    angle, from_tip = random.uniform(0, 360), places - random.uniform(-0.15, 0.15, 2)
    aside = np.hypot(from_tip @ _heading(angle + 90), np.minimum(from_tip @ _heading(angle), 0))
    return np.asarray(8 * np.sqrt(np.maximum(1 - (aside / 0.02) ** 2, 0)))
