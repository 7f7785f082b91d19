"""Fixtures for the whole suite: public data, system programs, and the rule that CI skips nothing."""

import gc
import os
import shutil
import tarfile
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import backend
from tests.support.servers import postgres_program

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.register_profile("deep", settings.get_profile("quick"), max_examples=500)
settings.load_profile("quick")

# Importing and tracing make millions of lasting objects, and searching them for cycles took a tenth of the time.
gc.set_threshold(50_000)

LONGEST = ["test_journey.py", "test_worker.py", "test_engine.py"]

pytest_plugins = ["tests.support.platform_fixtures"]


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=["embedded", "postgresql"],
        default="embedded",
        help="postgresql runs the platform's tests on a private PostgreSQL and Redis.",
    )


def pytest_configure(config):
    """Keep the suite away from the user's own data, database and broker."""
    from isowarp_platform.startup import configure

    folder = tempfile.TemporaryDirectory(prefix="isowarp-tests-")
    config.add_cleanup(folder.cleanup)
    os.nice(19)  # Workers lower their priority, and must not starve behind the other process's tests.
    config.add_cleanup(backend.running.close)
    config.addinivalue_line("markers", "embedded_only(reason): left out of the run on PostgreSQL and Redis")
    for name in ("DATABASE_URL", "DATABASE_URL_FILE", "BROKER_URL", "BROKER_URL_FILE", "HTTPS"):
        os.environ.pop(f"ISOWARP_{name}", None)
    os.environ["ISOWARP_TEST_BACKEND"] = config.getoption("backend")
    if backend.is_chosen() and not backend.is_installed():
        pytest.exit("PostgreSQL and Redis are not both installed.", returncode=1 if os.environ.get("CI") else 0)
    if not config.getoption("numprocesses", None):  # With several processes, the first one runs no test.
        backend.attach(folder.name)
    os.environ.update(ISOWARP_DATA=folder.name, ISOWARP_WARM_UP="0", DJANGO_SETTINGS_MODULE="isowarp_platform.settings")
    # The commands and servers that tests start have data folders of their own, but need not compile everything again.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{folder.name}/compiled")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # The suite compiles far longer than it computes, so it trades some of the programs' speed for that time.
    quick = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes"
    quick += " --xla_cpu_parallel_codegen_split_count=1"
    if version("jaxlib").startswith("0.10."):  # Later ones lack this flag, and abort on it.
        quick += " --xla_cpu_use_fusion_emitters=false"
    os.environ.setdefault("XLA_FLAGS", quick)
    os.environ.update(backend.variables(folder.name))
    configure()
    for name in backend.variables(folder.name):
        del os.environ[name]


def pytest_ignore_collect(collection_path, config):
    return (backend.is_chosen() and collection_path in {config.rootpath / path for path in backend.LEFT_OUT}) or None


def pytest_collection_modifyitems(config, items):
    if backend.is_chosen():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("embedded_only")])
        items[:] = [item for item in items if not item.get_closest_marker("embedded_only")]
    # The longest files start first, so that no process is left waiting for one at the end.
    items.sort(key=lambda item: LONGEST.index(item.path.name) if item.path.name in LONGEST else len(LONGEST))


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


@pytest.fixture(scope="session")
def postgres(program):
    """A private PostgreSQL that other tests share, so `create_database()` on it and never stop it."""
    program(postgres_program("initdb") or "initdb")
    return backend.postgres()


@pytest.fixture(scope="session")
def redis(program):
    """A private Redis that other tests share."""
    program("redis-server")
    return backend.redis()
