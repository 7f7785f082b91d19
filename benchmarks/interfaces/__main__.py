"""Time every feature through the library, the command, the API and the page, cold and warm, at two sizes.

python -m benchmarks.interfaces [--folder FOLDER] [--sizes small large] [--features register ...] [--ways api ...]

The way `api` times the library too. A `--folder` keeps the inputs, the uploads and the compiled programs for another
run. The inputs are simulated.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.interfaces import ways
from benchmarks.interfaces.features import CLASSIC, RUNS, Feature, Register
from benchmarks.interfaces.learned import LEARNED
from benchmarks.interfaces.site import Site
from benchmarks.isolation import new_process

WAYS = ("command", "api", "page")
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
def serving(folder: Path, *, registered: bool) -> Iterator[Site]:
    """A new server and new workers, on a copy of the prepared installation."""
    from tests.support.platform_server import Server

    with TemporaryDirectory(dir=folder) as scratch:
        data = shutil.copytree(folder / "data", Path(scratch, "data"))
        os.sync()  # Otherwise the server's writes would wait behind the copy.
        with Server(data, folder / "serve.log", {"admin": (folder / "tokens").read_text()}) as server:
            site = Site(server)
            if registered:
                pair = site.patient(folder.name, "pair")
                site.request("/registrations", fixed_id=pair.volume("fixed"), moving_id=pair.volume("moving"))()
            ways.wait_until_idle(server.process.pid)
            yield site


def measure(folder: Path, size: str, features: list[Feature], chosen: list[str]) -> None:
    seconds: dict[Feature, dict[str, list[float]]] = {feature: {} for feature in features}

    def note(feature: Feature, **found: list[float]) -> None:
        seconds[feature] |= found
        for way, times in found.items():
            print(size, way, f"{feature.label}:", *(f"{value:.2f}" for value in times), file=sys.stderr)

    lacks_field = Register not in map(type, features) and any(each.needs_field for each in features)
    if lacks_field:
        with new_process() as process:
            process.submit(features[0].write_field).result()
    if "command" in chosen:
        for feature in features:
            note(feature, command=ways.by_command(feature))
    if "api" in chosen:
        with serving(folder, registered=lacks_field) as site:
            for feature in features:
                note(feature, **ways.in_turns(site, feature))
    if "page" in chosen:
        with serving(folder, registered=lacks_field) as site, ways.browsing(site) as page:
            for feature in filter(attrgetter("is_served"), features):
                note(feature, page=ways.by_page(site, page, feature))
    print(f"\n| {size.capitalize()} inputs | Command | Library | API | Page | The platform adds |\n{'|---' * 6}|")
    for feature, times in seconds.items():
        print(row(feature, times), flush=True)


def row(feature: Feature, times: dict[str, list[float]]) -> str:
    found = (times.get(way) for way in ("command", "library", "api", "page"))
    cells = [f"{each[0]:.1f} / {np.median(each[1:]):.1f}" if each else "" for each in found]
    added = ""
    if feature.is_job and "api" in times:
        turns = np.subtract(times["api"], times["library"])[1:]
        added = f"{np.median(turns):z.1f} ({turns.min():z.1f} to {turns.max():z.1f})".replace("-", "\N{MINUS SIGN}")
    return f"| {' | '.join([feature.label, *cells, added])} |"


def main() -> None:
    names = [kind.__name__.lower() for kind in FEATURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=["small", "large"])
    parser.add_argument("--features", nargs="*", choices=names, default=names)
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=list(WAYS))
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = (given.folder or Path(scratch)).resolve()
        os.environ.update(ISOWARP_DATA=f"{scratch}/own", ISOWARP_WARM_UP="0")
        os.environ.setdefault(ways.CACHE, str(folder / "compiled"))
        # In a cache that was named to it, JAX would keep only the slow programs. Isowarp's own keeps them all.
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        from isowarp_platform.startup import configure

        configure()
        prepare(folder, given.sizes)
        for size in given.sizes:
            with TemporaryDirectory(dir=folder) as outputs:
                kinds = [kind for kind in FEATURES if kind.__name__.lower() in given.features]
                features = [kind(size, folder / size / "inputs", Path(outputs)) for kind in kinds]
                measure(folder / size, size, features, given.ways)


if __name__ == "__main__":
    main()
