"""The four interfaces. Each gives its times in seconds, the cold one first."""

import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.interfaces.features import RUNS, Feature
from benchmarks.interfaces.site import Site
from benchmarks.isolation import new_process, timed

SHOWN = """() => document.readyState == "complete" && !document.querySelector("progress, [aria-busy=true]")"""
LONGEST_MS = 600_000
CACHE = "JAX_COMPILATION_CACHE_DIR"


def by_command(feature: Feature) -> list[float]:
    """Every run is a new process, so the first has nothing compiled. Its programs then serve all later runs."""

    def run(number: int, cache: str) -> None:
        for arguments in feature.commands(number):
            command = [Path(sys.executable).with_name("isowarp"), *arguments]
            done = subprocess.run(command, capture_output=True, env=os.environ | {CACHE: cache})
            if done.returncode:
                raise SystemExit(done.stderr.decode())

    os.sync()
    with TemporaryDirectory() as empty:
        cold_s = timed(partial(run, 0, empty))[1]
        shutil.copytree(empty, os.environ[CACHE], dirs_exist_ok=True)
    return [cold_s, timed(partial(run, 1, os.environ[CACHE]))[1]]


def in_turns(site: Site, feature: Feature) -> dict[str, list[float]]:
    """The library, in a new process, and the API. They take turns, because the machine's speed drifts."""
    seconds = defaultdict(list)
    with new_process() as process:
        for run in range(RUNS):
            seconds["library"].append(process.submit(_library_s, feature, run).result())
            if feature.is_served:
                seconds["api"].append(_job_s(site, feature, run))
    return seconds


def _library_s(feature: Feature, run: int) -> float:
    os.sync()
    return timed(partial(feature.library, run))[1]


def _job_s(site: Site, feature: Feature, run: int) -> float:
    """From sending the request until the job's result is stored."""
    request = feature.api(site, run)
    os.sync()
    began = time.time()
    return request() - began


def by_page(site: Site, page, feature: Feature) -> list[float]:
    """From pressing the form's button until the result's page has drawn its images."""

    def wait(run: int) -> None:
        with page.expect_navigation(wait_until="commit"):
            feature.press(page, run)
        page.wait_for_selector("progress, [role=alert]", state="attached")
        page.wait_for_function(SHOWN, timeout=LONGEST_MS)

    seconds = []
    for run in (2, 3):
        earlier = len(site.listed("/jobs?state=succeeded&limit=100"))
        feature.page(site, page, run)
        seconds.append(timed(partial(wait, run))[1])
        if len(site.listed("/jobs?state=succeeded&limit=100")) == earlier:
            raise SystemExit(f"No job succeeded. The page says: {page.locator('main').inner_text()}")
    return seconds


@contextmanager
def browsing(site: Site) -> Iterator:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(base_url=site.server.url, bypass_csp=True).new_page()
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(site.server.password)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        yield page


def wait_until_idle(pid: int) -> None:
    """Until the server's workers have started."""
    server = psutil.Process(pid)
    while any(child.cpu_percent(0.3) > 20 for child in server.children(recursive=True)):
        pass
