"""Time every feature through the library, the command, the API and the page, cold and warm, at two sizes.

python -m benchmarks.interfaces [--folder FOLDER] [--sizes small large] [--features register ...] [--ways api ...]
python -m benchmarks.interfaces --added

`--added` measures what the platform adds to a warm job. A `--folder` keeps the inputs, the uploads and the compiled
programs for another run. The inputs are simulated.
"""

import argparse
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.interfaces import ways
from benchmarks.interfaces.features import CLASSIC, RUNS, WAYS, Feature
from benchmarks.interfaces.learned import LEARNED
from benchmarks.interfaces.site import Site

FEATURES = CLASSIC + LEARNED
MODEL_STEPS = 20
"""A network takes as long however well it was trained."""


def prepare(folder: Path, sizes: list[str]) -> None:
    """For each size, write the inputs and make an installation that holds them."""
    from benchmarks.interfaces.inputs import SIZES, write_inputs
    from tests.support.platform_server import Server

    for size in sizes:
        if (folder / size / "tokens").exists():
            continue
        inputs = folder / size / "inputs"
        shutil.rmtree(folder / size, ignore_errors=True)
        write_inputs(SIZES[size], inputs)
        with Server.create(folder / size) as server:
            site = Site(server)
            site.upload(*(inputs / name for name in ("pair", "imported", "xrays", "cine", "4dct")))
            site.upload(*(inputs / f"target{run}" for run in range(RUNS)))
            site.add_library(size, inputs / "atlases")
            for kind in ("registration", "xray"):
                trained = server.data / "models" / site.train(kind, site.two_scans(size), {"steps": MODEL_STEPS})
                shutil.copytree(trained, inputs / "models" / kind)
        (folder / size / "tokens").write_text(server.tokens["admin"])


@contextmanager
def serving(folder: Path) -> Iterator[Site]:
    """A new server and new workers, on a copy of the prepared installation."""
    from tests.support.platform_server import Server

    with TemporaryDirectory(dir=folder) as scratch:
        data = shutil.copytree(folder / "data", Path(scratch, "data"))
        os.sync()  # Otherwise the server's writes would wait behind the copy.
        with Server(data, folder / "serve.log", {"admin": (folder / "tokens").read_text()}) as server:
            ways.wait_until_idle(server.process.pid)
            yield Site(server)


def measure(folder: Path, size: str, features: list[Feature], chosen: list[str]) -> None:
    seconds: dict[str, dict[str, list[float]]] = defaultdict(dict)

    def each(way: str, timer) -> None:
        for feature in features:
            if way not in feature.ways:
                continue
            seconds[feature.label][way] = timer(feature)
            print(size, way, feature.label, *(f"{value:.2f}" for value in seconds[feature.label][way]), file=sys.stderr)

    for way in chosen:
        if way in ("command", "library"):
            each(way, getattr(ways, f"by_{way}"))
        elif way == "api":
            with serving(folder) as site:
                each(way, partial(ways.by_api, site))
        else:
            with serving(folder) as site, ways.browsing(site) as page:
                each(way, partial(ways.by_page, site, page))
    print(f"\n| {size.capitalize()} inputs: cold / warm, in s | {' | '.join(chosen)} |\n{'|---' * (1 + len(chosen))}|")
    for label, row in seconds.items():
        print(f"| {label} |", *(f"{_cell(row.get(way))} |" for way in chosen), flush=True)


def _cell(seconds: list[float] | None) -> str:
    return " / ".join(f"{value:.1f}" for value in seconds) if seconds else "none"


def measure_added(folder: Path, size: str, features: list[Feature]) -> None:
    print(f"\n| {size.capitalize()} inputs, in s | Library | API | Added | Least to most |\n{'|---' * 5}|")
    with serving(folder) as site:
        for feature in features:
            if "api" in feature.ways and feature.is_job:
                library, api = np.transpose(ways.in_turns(site, feature))
                medians = " | ".join(f"{np.median(values):.1f}" for values in (library, api, api - library))
                print(
                    f"| {feature.label} | {medians} | {min(api - library):.1f} to {max(api - library):.1f} |",
                    flush=True,
                )


def main() -> None:
    names = [kind.__name__.lower() for kind in FEATURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=["small", "large"])
    parser.add_argument("--features", nargs="*", choices=names, default=names)
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=list(WAYS))
    parser.add_argument("--added", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = (given.folder or Path(scratch)).resolve()
        os.environ.update(ISOWARP_DATA=f"{scratch}/own", ISOWARP_WARM_UP="0")
        os.environ.setdefault(ways.CACHE, str(folder / "compiled"))
        from isowarp_platform.startup import configure

        configure()
        prepare(folder, given.sizes)
        for size in given.sizes:
            with TemporaryDirectory(dir=folder) as outputs:
                kinds = [kind for kind in FEATURES if kind.__name__.lower() in given.features]
                features = [kind(size, folder / size / "inputs", Path(outputs)) for kind in kinds]
                if given.added:
                    measure_added(folder / size, size, features)
                else:
                    measure(folder / size, size, features, given.ways)


if __name__ == "__main__":
    main()
