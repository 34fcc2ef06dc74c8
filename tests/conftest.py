import shutil
import time
from pathlib import Path

import pytest
from harness import front_ends, paths
from harness.arm64 import Studio
from harness.debuggee import Debuggee
from harness.heaps import FLAVOURS, QUICK, Heap
from harness.scenes import Scenes
from harness.sharing import on_demand
from harness.strays import Stray
from harness.symbol_server import Server
from harness.traces import EXIT_STATUS, Trace, launch


def pytest_addoption(parser):
    parser.addoption("--debuggers", help="the folder with gdb and lldb (default: PATH)")
    parser.addoption("--cli", default=paths.INSTALLED_CLI, help="the clrlens program to test")
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")
    parser.addoption("--robustness", action="store_true", help="also run the tests that are marked robustness")
    parser.addoption("--libc", choices=["glibc", "musl"], default="glibc", help="what the debuggees run on")
    parser.addoption("--arm64", action="store_true", help="also run the tests that are marked arm64")
    parser.addoption("--arm64-dumps", type=Path, help="keep their dumps in this folder, and use those that are there")


def pytest_configure(config):
    paths.LIBC = config.getoption("--libc")


def pytest_collection_modifyitems(config, items):
    for marker in ["slow", "arm64", "robustness"]:
        if not config.getoption(f"--{marker}"):
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.fixture(scope="session")
def arm64(request, tmp_path_factory):
    """Gives the Recording of a scene: arm64(version, "zoo")."""
    kept = request.config.getoption("--arm64-dumps")
    studio = Studio(kept or tmp_path_factory.mktemp("arm64"))
    yield studio
    studio.close()
    if not kept:
        shutil.rmtree(studio.folder)


@pytest.fixture(scope="session")
def cli(request):
    return front_ends.Cli(request.config.getoption("--cli"))


@pytest.fixture(scope="session")
def gdb(request):
    return front_ends.Gdb(request.config.getoption("--debuggers"))


@pytest.fixture(scope="session")
def lldb(request):
    return front_ends.Lldb(request.config.getoption("--debuggers"))


@pytest.fixture(params=["cli", "gdb", "lldb"])
def front_end(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["gdb", "lldb"])
def debugger(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder(tmp_path):
    """A scratch folder that is removed even after a failure, since dumps are large."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="session")
def zoos(tmp_path_factory):
    """Gives a runtime's shared Zoo: idle, with a heap dump and a full dump. Tests must not change it."""

    def make(folder, version):
        zoo = Debuggee(version, folder)
        zoo.settle()
        zoo.targets = {"live": zoo.pid, "heap": zoo.dump("heap"), "full": zoo.dump("full")}
        return zoo

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(
    params=[each if each in paths.MAJORS else pytest.param(each, marks=pytest.mark.slow) for each in paths.RUNTIMES]
)
def version(request):
    return request.param


@pytest.fixture
def zoo(zoos, version):
    return zoos(version)


@pytest.fixture
def zoo10(zoos):
    return zoos(paths.NET10)


@pytest.fixture
def zoo11(zoos):
    return zoos(paths.NET11)


@pytest.fixture(params=["live", "heap"])
def target(request, zoo):
    """The shared Zoo itself, or the kind of dump that a crash leaves by default."""
    return zoo.targets[request.param]


@pytest.fixture
def own_zoo(folder):
    """A Zoo that the test may change."""
    with Debuggee(paths.NET10, folder) as zoo:
        yield zoo


@pytest.fixture(scope="session")
def all_scenes(tmp_path_factory):
    """Gives a runtime's shared Stacks, with its threads parked. Tests must not change it."""

    def make(folder, version):
        return Scenes(version, folder)

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=paths.MAJORS)
def major(request):
    """The newest runtime of each major version."""
    return request.param


@pytest.fixture
def scenes(all_scenes, major):
    return all_scenes(major)


@pytest.fixture
def scenes10(all_scenes):
    return all_scenes(paths.NET10)


@pytest.fixture(scope="session")
def heaps(tmp_path_factory):

    def make(folder, version, flavour):
        return Heap(version, folder, flavour)

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=[name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in FLAVOURS])
def heap(request, heaps, major):
    return heaps(major, request.param)


@pytest.fixture(scope="session")
def whole_traces(request, tmp_path_factory):
    """Gives the trace of a whole run."""

    def make(folder, name, version):
        path = folder / "trace.jsonl"
        lines = [f"jittrace start -o {path} --json", "run", "jittrace status --json"]
        lines.append("jittrace report -limit 100000 --json")
        began = time.time()
        made = Trace(path, launch(request.getfixturevalue(name), version, path.parent, lines))
        made.span = began, time.time()
        assert EXIT_STATUS[name] in made.transcript.output
        return made

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture
def stored(whole_traces):
    return whole_traces("gdb", paths.NET10)


@pytest.fixture(scope="session")
def strays(tmp_path_factory):

    def make(folder, version):
        return Stray(version, folder)

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=[paths.NET10, pytest.param(paths.NET11, marks=pytest.mark.slow)])
def stray(request, strays):
    return strays(request.param)


@pytest.fixture
def stray10(strays):
    return strays(paths.NET10)


@pytest.fixture(params=["cli", *(pytest.param(name, marks=pytest.mark.slow) for name in ("gdb", "lldb"))])
def cli_or_slow_debugger(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture
def cache(folder):
    return folder / "new/cache"
