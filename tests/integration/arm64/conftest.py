"""Here the tests of x64 run on arm64's dumps, wherever they need no more than a dump and the debuggee's report."""

import copy

import pytest
from harness import paths
from harness.arm64 import Recording


def searching(front_end, studio):
    """The front end, with the files of each dump's machine as its --search folders."""

    def run(core, *commands, stdin=""):
        search = Recording(studio.root, core.parent.parent.name, core.parent).search
        return front_end.run(core, *commands, search=search, stdin=stdin)

    bound = copy.copy(front_end)
    bound.run = run
    return bound


@pytest.fixture
def cli(cli, arm64):
    return searching(cli, arm64)


@pytest.fixture
def gdb(gdb, arm64):
    return searching(gdb, arm64)


@pytest.fixture
def lldb(lldb, arm64):
    return searching(lldb, arm64)


@pytest.fixture(params=paths.MAJORS)
def version(request):
    return request.param


@pytest.fixture
def zoo(arm64, version):
    return arm64(version, "zoo")


@pytest.fixture(params=["heap", "full", "kernel"])
def target(request, zoo):
    return zoo.dump(request.param)
