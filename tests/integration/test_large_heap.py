"""A heap of ten million objects: memory, progress and Ctrl-C."""

import shutil

import pexpect
import pytest
from harness import paths
from harness.debuggee import Debuggee

pytestmark = pytest.mark.slow
OBJECTS = 10_000_000


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with Debuggee(paths.NET10, folder, paths.HEAP) as process:
        process.ask(f"varied={OBJECTS}")
        path = process.dump("heap")
    yield path
    shutil.rmtree(folder)


def test_lack_of_memory_is_an_error_and_the_next_command_works(gdb, core):
    in_use = "int(open('/proc/self/status').read().split('VmData:')[1].split()[0]) * 1024"
    limit = f"python import resource; resource.setrlimit(resource.RLIMIT_DATA, ({in_use} + {24 * OBJECTS}, -1))"
    failed, counted = gdb.launched(core, [limit, "retained --json", "dumpheap -stat -live --json"]).answers
    assert (failed["error"]["code"], counted["complete"], counted["count"] > OBJECTS) == ("no_memory", True, True)


@pytest.mark.parametrize("name", ["cli", "gdb", "lldb"])
def test_long_work_shows_progress_and_stops_on_ctrl_c(request, core, name):
    options = {
        "cli": [core],
        "gdb": [name, core, "-nx", "-iex", "set debuginfod enabled off"],
        "lldb": [name, core, "-x"],
    }
    environment = paths.clean_environment(TERM="dumb", **getattr(request.getfixturevalue(name), "environment", {}))
    arguments = list(map(str, options[name]))
    with pexpect.spawn(
        str(paths.INSTALLED_CLI), arguments, env=environment, dimensions=(500, 500), timeout=120
    ) as terminal:
        terminal.expect_exact({"cli": "(clrlens) ", "gdb": "(gdb) ", "lldb": "was loaded"}[name])
        terminal.sendline(f"heapdiff {core}")
        terminal.expect_exact("% (Ctrl-C stops)")
        terminal.sendintr()
        assert terminal.expect(["Total", "Quit", "(?i)interrupted"]) != 0
        terminal.sendline("retained")
        terminal.expect(r"Total 100\d{5} live objects")
    assert "%" not in request.getfixturevalue(name).run(core, f"heapdiff {core}").stderr
