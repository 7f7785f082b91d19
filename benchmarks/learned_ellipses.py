"""The 2D experiment of Ramon et al., on generated rings between two ellipses: both forms of LDDMM-GAN beside demons
and both model-based forms of LDDMM, all on squared differences and without a linear stage.

python benchmarks/learned_ellipses.py [--picture docs/ellipses.png] [--keep DIR]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from learned_cases import clocked, trained
from PIL import Image as Picture
from PIL import ImageDraw
from skimage.color import hsv2rgb

import isowarp
from isowarp import Grid, Image
from isowarp.api.registration_models import RegistrationModel
from isowarp.kernels.layers import Layer
from isowarp.qa.jacobian import jacobian_map
from isowarp.registration.fields import densify
from isowarp.registration.methods import demons, lddmm
from isowarp.registration.problem import Problem
from isowarp.registration.report import Report
from isowarp.registration.scan import prepare
from isowarp.settings import Demons, GeodesicShooting, StationaryLddmm
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.named import Diffeomorphic

GRID = Grid((1, 64, 64))
TAUGHT, PAIRS, SHOWN = 300, 50, 5
KERNEL_MM, SMOOTHNESS = 4.0, 0.3
TILE, FULL_COLOUR_MM = 80, 8.0

Solver = Callable[[Problem], tuple[Layer, Layer]]
"""Gives the velocity and the field."""


def ring(generator: np.random.Generator) -> Image:
    outer = generator.uniform(12, 24, 2)
    inner, offsets = outer * generator.uniform(0.3, 0.65, 2), np.indices(GRID.shape)[1:] - 31.5

    def filled(radii: np.ndarray) -> np.ndarray:
        radius = np.sqrt(((offsets / radii[:, None, None, None]) ** 2).sum(0))
        return np.clip((1 - radius) * radii.mean() / 1.5 + 0.5, 0, 1)

    return Image(filled(outer) - filled(inner), GRID)


def by_demons(problem: Problem) -> tuple[Layer, Layer]:
    return (field := demons.deform(problem, Demons(finest_mm=1, smoothing_mm=1.1, step_smoothing_mm=2))), field


def by_optimiser(form: type[Diffeomorphic]) -> Solver:
    settings = form(finest_mm=1, similarity="squared_difference", kernel_mm=KERNEL_MM, smoothness=SMOOTHNESS)

    def solve(problem: Problem) -> tuple[Layer, Layer]:
        return (velocity := lddmm.find_velocity(problem, settings)), lddmm.flowed(velocity, settings)

    return solve


def by_network(model: RegistrationModel) -> Solver:
    def solve(problem: Problem) -> tuple[Layer, Layer]:
        prediction = model.predict(problem.fixed, problem.moving, problem.fixed_to_moving, problem.fixed)
        return prediction.velocity, prediction.field

    return solve


def in_colour(velocity: Layer) -> np.ndarray:
    """Hue is the direction and saturation the length."""
    _, down, right = velocity.on(GRID).values[:, 0]
    hue, strength = np.arctan2(down, right) / (2 * np.pi) % 1, np.minimum(np.hypot(down, right) / FULL_COLOUR_MM, 1)
    return hsv2rgb(np.stack([hue, strength, np.ones_like(hue)], -1))


def draw(columns: dict[str, list[list[np.ndarray]]], path: Path) -> None:
    width = sum(len(rows[0]) * TILE + 8 for rows in columns.values())
    sheet, left = Picture.new("RGB", (width, 20 + SHOWN * (TILE + 2)), "white"), 4
    for name, rows in columns.items():
        ImageDraw.Draw(sheet).text((left, 3), name, "black", font_size=12)
        for row, tiles in enumerate(rows[:SHOWN]):
            for column, tile in enumerate(tiles):
                picture = Picture.fromarray(np.uint8(255 * tile.clip(0, 1))).resize((TILE, TILE))
                sheet.paste(picture, (left + column * TILE, 20 + row * (TILE + 2)))
        left += len(rows[0]) * TILE + 8
    sheet.save(path, optimize=True)


def main(keep: Path, picture: Path | None) -> None:
    generator = np.random.default_rng(0)
    taught, pairs = [ring(generator) for _ in range(TAUGHT)], [(ring(generator), ring(generator)) for _ in range(PAIRS)]
    solvers = {
        "Demons": by_demons,
        "Stationary LDDMM": by_optimiser(StationaryLddmm),
        "Geodesic shooting": by_optimiser(GeodesicShooting),
    }
    for form, name in (("svf", "SVF-GAN"), ("epdiff", "EPDiff-GAN")):
        settings = RegistrationTraining(
            form, similarity="squared_difference", kernel_mm=KERNEL_MM, smoothness=SMOOTHNESS
        )
        solvers[name] = by_network(trained(keep / f"ellipses-{form}", taught, settings))
    columns = {"Source and target": [[moving.voxels[0], fixed.voxels[0]] for fixed, moving in pairs]}
    print(f"  Not registered: Dice {np.mean([dice(*pair) for pair in pairs]):.3f}")
    for name, solver in solvers.items():
        rows, columns[name] = [], []
        for fixed, moving in pairs:
            scans = prepare(fixed, "fixed"), prepare(moving, "moving")
            (velocity, nodes), wall_s, _ = clocked(
                solver, Problem(*scans, np.eye(4), "squared_difference", None, Report())
            )
            field = densify(nodes.values, nodes.grid, np.eye(4), GRID)
            warped = isowarp.resample(moving, GRID, field)
            left = np.sqrt(np.mean((warped.voxels - fixed.voxels) ** 2))
            rows.append((dice(fixed, warped), left, jacobian_map(field).min(), wall_s))
            columns[name].append([warped.voxels[0], in_colour(velocity)])
        overlap, left, least, walls_s = np.transpose(rows)
        print(
            f"  {name}: Dice {overlap.mean():.3f} (worst {overlap.min():.3f}), RMS difference {left.mean():.3f}, "
            f"{np.sum(least <= 0)} of {PAIRS} pairs fold, median {1e3 * np.median(walls_s):.1f} ms",
            flush=True,
        )
    if picture:
        draw(columns, picture)


def dice(first: Image, second: Image) -> float:
    ours, theirs = first.voxels > 0.5, second.voxels > 0.5
    return float(2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        main(arguments.keep or Path(temporary), arguments.picture)
