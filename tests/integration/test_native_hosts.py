"""A runtime that a native program has started, and calls on threads of its own."""

import shutil

import pytest
from harness import backtraces, hosts, paths
from harness.hosts import Program

pytestmark = pytest.mark.slow


def check_guest(front_end, target, host):
    info, stacks, heap = front_end.complete(target, "clrinfo", "clrstack -all -f", "dumpheap -stat -type Guest.Marker")
    assert (info["runtime"]["version"], info["runtime"]["path"]) == (host.report["version"], host.report["library"])
    counts = {each["name"]: each["count"] for each in heap["types"]}
    assert counts["Guest.Marker"] == host.report["markers"] == 3
    threads = {thread["os_id"]: thread["frames"] for thread in stacks["threads"]}
    assert sorted(len(names) for names in host.report["stacks"].values()) == [2, 4]
    for os_id, names in host.report["stacks"].items():
        frames = [backtraces.bare_name(frame["method"] or frame["symbol"] or "") for frame in threads[int(os_id)]]
        assert [name for name in frames if name.startswith("Guest.")] == names
        assert frames.count("host_relay") == len(names) // 2 + 1


@pytest.fixture(
    scope="module", params=[(how, each) for how in ("hostfxr", "coreclr") for each in paths.MAJORS], ids=str
)
def host(request, tmp_path_factory):
    how, version = request.param
    folder = tmp_path_factory.mktemp("host")
    with Program(folder, hosts.HOST, how, getattr(hosts, how)(version), "visit", version=version) as host:
        assert host.report["version"] == version
        host.heap = host.dump("heap")
        yield host
    shutil.rmtree(folder)


def test_threads_of_the_host_are_walked(front_end, host):
    for target in (host.pid, host.heap):
        check_guest(front_end, target, host)


def test_backtraces_cross_the_host(debugger, host):
    threads = backtraces.all_threads(debugger, host.heap)
    for os_id, names in host.report["stacks"].items():
        frames = [backtraces.bare_name(frame.name) for frame in threads[int(os_id)]]
        assert [name for name in frames if name.startswith("Guest.")] == names
        assert backtraces.reaches_root(threads[int(os_id)])


def test_ps(cli, host):
    assert hosts.listed(cli, host.pid) == ("coreclr", host.version, host.report["library"])


# Later mappings lie lower, so each is tried on both sides of the runtime that runs.
@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(("step", "other"), [("load", paths.NET11), ("load", "8.0.34"), ("map", paths.NET10)])
def test_the_runtime_that_has_started_is_chosen(cli, gdb, lldb, folder, step, other, is_first):
    steps = [[step, hosts.coreclr(other)], ["coreclr", hosts.coreclr(paths.NET10)]]
    first, second = steps if is_first else reversed(steps)
    with Program(folder, hosts.HOST, *first, *second, "visit") as host:
        assert hosts.listed(cli, host.pid) == ("coreclr", paths.NET10, host.report["library"])
        for front_end in (cli,) if is_first else (cli, gdb, lldb):
            check_guest(front_end, host.pid, host)
        check_guest(cli, host.dump("kernel-0x3f"), host)


def test_two_runtimes_that_have_started_are_refused(cli, folder):
    libraries = [hosts.coreclr(version) for version in paths.MAJORS]
    steps = [word for library in libraries for word in ("coreclr", library)]
    with Program(folder, hosts.HOST, *steps, "ready", DOTNET_GCHeapHardLimit="0x4000000") as host:
        code, message = hosts.refusal(cli, host.pid)
        assert hosts.listed(cli, host.pid) == ("coreclr", None, None)
    assert (code, "two .NET runtimes" in message) == ("unsupported", True)
    assert all(str(library) in message for library in libraries)


def test_runtime_that_is_only_loaded(cli, folder, major):
    with Program(folder, hosts.HOST, "load", hosts.coreclr(major), "ready") as host:
        for target in (host.pid, host.dump("gcore")):
            code, message = hosts.refusal(cli, target)
            assert (code, "its host has only loaded it" in message) == ("not_ready", True)


def test_runtime_that_is_only_read_is_none(cli, folder):
    with Program(folder, hosts.HOST, "map", hosts.coreclr(paths.NET10), "ready") as host:
        assert hosts.refusal(cli, host.pid)[0] == "no_runtime"
        assert hosts.listed(cli, host.pid) is None
