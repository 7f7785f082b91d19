import jax
import jax.numpy as jnp
import numpy as np
import pytest

import isowarp
from isowarp import Camera, Grid, Image
from isowarp.geometry.poses import from_six, from_twist
from isowarp.xray.attenuation import WATER_PER_MM, Attenuation
from isowarp.xray.marching import march_in_tiles, march_plainly
from isowarp.xray.rendering import beams_of, moved, project, project_compiled

AXES = from_six([0, 0, 0, 20, -30, 10], (0, 0, 0))[:3, :3]
GRID = Grid((40, 60, 50), (2.5, 1.6, 2.0), (5, -8, 11), AXES)
SHAPE = (24, 32)
CAMERA = Camera.from_detector(
    np.add(GRID.centre, (200, -700, 90)), np.add(GRID.centre, (-200, 350, 20)), (6, 1, 0), (0, 0, -6)
)
RAYS = CAMERA.rays(np.stack(np.indices(SHAPE)[::-1], -1))
BLOB_MM, WIDTH_MM = np.add(GRID.centre, (4, -3, 2)), 13.0
BLOB = np.exp(-0.5 * ((GRID.points() - BLOB_MM) ** 2).sum(-1) / WIDTH_MM**2)


def test_a_gaussian_gives_its_exact_line_integrals():
    missed_mm = np.linalg.norm(np.cross(RAYS, BLOB_MM - CAMERA.source_mm), axis=-1)
    exact = WATER_PER_MM * np.sqrt(2 * np.pi) * WIDTH_MM * np.exp(-0.5 * (missed_mm / WIDTH_MM) ** 2)
    found = isowarp.drr(Image(1000 * BLOB - 1000, GRID, "CT"), CAMERA, SHAPE)
    assert exact.max() > 0.5
    assert np.abs(found - exact).max() < 0.01 * exact.max()


@pytest.mark.parametrize(("style", "hu", "per_mm"), [("full", 0, 0.0192), ("full", 1000, 0.0573), ("bone", 100, 0)])
def test_a_block_gives_its_chords_whichever_sign_the_camera_has(style, hu, per_mm):
    steps, source = RAYS @ GRID.patient_to_index[:3, :3].T, GRID.to_index(CAMERA.source_mm)
    ends = np.stack([(face - source) / steps for face in (-0.5, np.array(GRID.shape) - 0.5)])
    chords_mm = np.maximum(ends.max(0).min(-1) - ends.min(0).max(-1), 0)
    found = isowarp.drr(Image(np.full(GRID.shape, hu), GRID, "CT"), Camera(-3 * CAMERA.matrix), SHAPE, style=style)
    assert (chords_mm == 0).any()
    assert found == pytest.approx(per_mm * chords_mm, rel=2e-3, abs=1e-4)


def test_the_gradient_matches_finite_differences():
    volume, pivot = Attenuation.of((0.3 + BLOB).astype(np.float32), GRID), GRID.centre
    weights = np.random.default_rng(0).normal(size=3) @ np.stack([RAYS[..., 0], RAYS[..., 2], RAYS[..., 0] ** 2], 1)

    def loss(twist):
        return (project(volume, moved(beams_of([CAMERA]), twist, pivot), 200, shape=SHAPE) ** 2 * weights).sum()

    def exactly(twist):
        beams = beams_of([CAMERA.after(from_twist(twist, pivot))])
        return (np.asarray(project_compiled(volume, beams, 200, shape=SHAPE), float) ** 2 * weights).sum()

    sizes = np.repeat([2e-3, 0.1], 3)
    differences = np.array([exactly(step) - exactly(-step) for step in np.diag(sizes)]) / 2
    assert jax.jit(jax.grad(loss))(jnp.zeros(6)) * sizes == pytest.approx(
        differences, abs=0.01 * abs(differences).max()
    )


def test_the_gpu_kernel_sums_what_the_plain_loop_does():
    volume, random = Attenuation.of(BLOB.astype(np.float32), GRID), np.random.default_rng(0)
    rays = np.concatenate([random.uniform(10, 20, (3, 2, 6, 40)), random.uniform(-1, 2, (3, 2, 6, 40))], dtype="f4")
    arguments = (volume.words, volume.shape, rays, np.int32(8))
    tiled = jax.jit(lambda *given: march_in_tiles(*given, True, interpret=True))(*arguments)
    assert np.allclose(tiled, jax.jit(lambda *given: march_plainly(*given, True))(*arguments), atol=1e-5)


@pytest.mark.parametrize("slopes", [False, True])
def test_the_gpu_kernel_uses_only_what_triton_can_lower(slopes):
    arguments = np.zeros(64, np.uint32), np.full(3, 4, np.int32), np.zeros((6, 3, 5, 50), np.float32), np.int32(8)
    traced = jax.jit(lambda *given: march_in_tiles(*given, slopes)).trace(*arguments)
    assert "triton" in traced.lower(lowering_platforms=("cuda",)).as_text()
