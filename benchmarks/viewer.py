"""Time the review page in Chromium on a 512×512×177 pair of simulated noise: `python -m benchmarks.viewer`."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from isowarp.geometry import DisplacementField, Grid, Image

GRID = Grid((177, 512, 512), (2, 1, 1))
DRAWN = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const deadline = performance.now() + 60_000;
    while (document.querySelector("[aria-busy=true]")) {
        if ((await frame()) > deadline) throw new Error("The viewer stayed busy.");
    }
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now();
}"""
STEP = f"""async (key) => {{
    await new Promise((resolve) => setTimeout(resolve, 150));
    const start = performance.now();
    document.dispatchEvent(new KeyboardEvent("keydown", {{key}}));
    return await ({DRAWN})() - start;
}}"""


def store_registration() -> str:
    """The address of its review page. The moving image and the map are fractional, as they are in real results."""
    from isowarp_platform.startup import prepare

    prepare()
    from isowarp_platform.viewing import HeatMap
    from tests.support.platform import Site
    from tests.support.reviewable import add_patient, add_queued, finish

    noise = np.random.default_rng(0).random(GRID.shape, dtype=np.float32)
    fixed, moving = Image(np.rint(400 * noise), GRID, "CT"), Image(400 * noise, GRID, "CT")
    z, y, x = np.ogrid[:177, :512, :512]
    waves_mm = (6 * np.sin(x / 20) * np.cos(y / 25)).astype(np.float32) * np.cos(z / 15).astype(np.float32)
    field = DisplacementField(np.broadcast_to(waves_mm[..., None], (*GRID.shape, 3)), GRID)
    error = HeatMap(
        "error", "Error", Image(6 * noise, GRID), noise > 0, (0, 6), "high", "mm", "", waves_mm > 2, [GRID.centre]
    )
    site = Site.create()
    queued = add_queued(site, add_patient(site), moving=fixed)
    start = time.perf_counter()
    finish(queued, fixed=fixed, before=moving, warped=moving, heat_maps=[error], transform=field)
    print(f"Storing four channels and the field: {time.perf_counter() - start:.1f} s")
    return f"/registrations/{queued.id}/"


def report(label: str, times_ms: list[float]) -> None:
    print(f"{label}: median {np.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms", flush=True)


def time_slices(page: Page, layers: str) -> None:
    for plane in ("axial", "coronal", "sagittal"):
        page.get_by_label(f"{plane.capitalize()} slice").fill("0")
        report(f"{layers}, {plane}, step", [page.evaluate(STEP, "ArrowDown") for _ in range(14)])
        # The viewer fetches both neighbours and a repeat of the last step, so only uneven jumps find nothing ready.
        report(f"{layers}, {plane}, jump", [page.evaluate(STEP, key) for key in ["PageDown", "ArrowUp"] * 7][::2])


def measure(folder: Path) -> None:
    os.environ["ISOWARP_DATA"] = str(folder / "data")
    address = store_registration()
    from tests.support.platform_server import Server

    with Server(folder / "data", folder / "log", options=("--no-workers",)) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=server.url, viewport={"width": 1920, "height": 1080})
        page.goto("/")
        page.get_by_label("Username").fill("reviewer")
        page.get_by_label("Password").fill(server.password)
        page.get_by_role("button", name="Sign in").click()
        page.goto(address)
        print(f"First visit, until all three planes are drawn: {page.evaluate(DRAWN):.0f} ms")
        time_slices(page, "Error map")
        page.keyboard.press("g")
        page.keyboard.press("a")
        time_slices(page, "Error map, grid and vectors")
        page.keyboard.press("r")
        page.keyboard.press("o")
        report("Turning the moving image, three planes", [page.evaluate(STEP, "]") for _ in range(14)])
        print(f"Web process: {psutil.Process(server.process.pid).memory_info().rss / 2**20:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary))
