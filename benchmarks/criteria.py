"""The SSIM map beside scikit-image's, and gamma beside pymedphys's, on simulated data.

python benchmarks/criteria.py [--quick]

pymedphys runs with its default interpolation, which needs numba.
"""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pymedphys
from scipy import ndimage
from skimage.metrics import structural_similarity

import isowarp
from isowarp import Grid, Image
from isowarp.qa.ssim import ssim_map

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float, float]:
    """The result, the seconds that passed, and the processor's seconds."""
    began, used = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - began, time.process_time() - used


def compare(name: str, ours: Callable[[], T], peer: Callable[[], T]) -> tuple[T, T]:
    ours()
    (first, our_s, our_core_s), (second, their_s, their_core_s) = timed(ours), timed(peer)
    print(
        f"{name}: {our_s:.2f} s against {their_s:.2f} s, {their_s / our_s:.1f} times as fast "
        f"({their_core_s / our_core_s:.1f} by processor time)"
    )
    return first, second


def measure_ssim(shape: tuple[int, int, int]) -> None:
    random = np.random.default_rng(0)
    first = ndimage.uniform_filter(random.random(shape, np.float32), 3)
    second = first + 0.05 * random.standard_normal(shape, np.float32)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "full": True}
    ours, theirs = compare(
        f"SSIM map {shape}",
        lambda: ssim_map(first, second, 1),
        lambda: structural_similarity(first, second, **options)[1],
    )
    print(f"  largest difference {np.abs(ours - theirs).max():.1e}")


def plan_gy(grid: Grid, shift_mm: tuple[float, float, float], weights: np.ndarray) -> np.ndarray:
    """Modulated beams with a penumbra, around the superior axis."""
    x, y, z = np.moveaxis(grid.points() - grid.centre - shift_mm, -1, 0)
    half_mm = grid.extent_mm.min() / 4
    dose = np.zeros(grid.shape)
    for beam, weight in enumerate(weights):
        angle = 2 * np.pi * beam / len(weights)
        depth, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        opening = (1 + np.tanh((half_mm - np.abs(across)) / 4)) * (1 + np.tanh((half_mm - np.abs(z)) / 4))
        dose += weight * opening * np.exp(-depth / 200) * (1 + 0.3 * np.sin(across / 7 + beam) * np.cos(z / 9 - beam))
    return 2 * dose


def measure_gamma(shape: tuple[int, int, int], percent: float, distance_mm: float, local: bool, noise: float) -> None:
    """The evaluated dose is shifted by 2.7 mm, with its beams' weights off by some percent."""
    grid, random = Grid(shape, (2.5, 2.5, 2.5)), np.random.default_rng(0)
    reference = Image(plan_gy(grid, (0, 0, 0), np.ones(7)), grid)
    delivered = plan_gy(grid, (1.5, -1, 2), random.normal(1.025, 0.04, 7))
    evaluated = Image(delivered * random.normal(1, noise, shape), grid)
    axes = tuple(np.arange(size) * 2.5 for size in shape)

    def ours() -> np.ndarray:
        index = isowarp.gamma(reference, evaluated, percent=percent, distance_mm=distance_mm, local=local).index
        return index.voxels[index.scanned]

    def peer() -> np.ndarray:
        options = {"lower_percent_dose_cutoff": 10, "max_gamma": 2, "local_gamma": local}
        index = pymedphys.gamma(axes, reference.voxels, axes, evaluated.voxels, percent, distance_mm, **options)
        return index[np.isfinite(index)]

    name = f"Gamma {shape}, {percent:g}%/{distance_mm:g} mm, {'local' if local else 'global'}, {noise:.0%} noise"
    first, second = compare(name, ours, peer)
    print(f"  {first.size} voxels; {np.mean(first <= 1):.2%} pass against {np.mean(second <= 1):.2%}", end="; ")
    print(f"mean {first.mean():.3f} against {second.mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Only smaller grids, which take under 90 seconds.")
    quick = parser.parse_args().quick
    measure_ssim((79, 512, 512))
    measure_gamma((32, 40, 40) if quick else (80, 100, 100), 2, 2, local=False, noise=0)
    measure_gamma((20, 24, 24), 3, 3, local=True, noise=0.01)
    measure_gamma((20, 24, 24), 1, 1, local=False, noise=0.02)
