"""Fixtures for the whole suite: public data, system programs, and the rule that CI skips nothing."""

import os
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.support.platform_fixtures"]


def pytest_configure(config):
    """Keep the suite away from the user's own data, database and broker."""
    from isowarp_platform.startup import configure

    folder = tempfile.TemporaryDirectory(prefix="isowarp-tests-")
    config.add_cleanup(folder.cleanup)
    for name in ("ISOWARP_DATABASE_URL", "ISOWARP_BROKER_URL", "ISOWARP_HTTPS"):
        os.environ.pop(name, None)
    if url := os.environ.get("ISOWARP_TEST_DATABASE_URL"):
        os.environ["ISOWARP_DATABASE_URL"] = url
    os.environ.update(ISOWARP_DATA=folder.name, ISOWARP_WARM_UP="0", DJANGO_SETTINGS_MODULE="isowarp_platform.settings")
    # The commands and servers that tests start have data folders of their own, but need not compile everything again.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{folder.name}/compiled")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # The suite compiles far longer than it computes, so it trades some of the programs' speed for that time.
    quick = "--xla_backend_optimization_level=1 --xla_cpu_use_fusion_emitters=false --xla_llvm_disable_expensive_passes"
    os.environ.setdefault("XLA_FLAGS", quick)
    configure()
    os.environ.pop("ISOWARP_DATABASE_URL", None)


def pytest_collection_modifyitems(items):
    """The longest single test starts first, so that no process is left waiting for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_journey.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped under CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("ISOWARP_PUBLIC_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "pairs.json").exists():
        pytest.skip("The public data is missing; set ISOWARP_PUBLIC_DATA to its folder.")
    return folder


@pytest.fixture(scope="session")
def vendor_set(public_data, tmp_path_factory):
    """`vendor_set("varian-cbct")` is the folder of that DICOM set, unpacked once."""

    @cache
    def unpack(name):
        folder = tmp_path_factory.mktemp("dicom")
        with tarfile.open(public_data / "dicom" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder / name

    return unpack


@pytest.fixture(scope="session")
def program():
    """`program("dciodvfy")` is that system program's path; the test skips without it."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"The program {name} is not installed.")

    return find
