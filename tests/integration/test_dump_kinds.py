"""Dumps of one stopped process give the same answers, whoever wrote them."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from harness import backtraces, dump_kinds, paths, sos
from harness.all_commands import check_kind, check_right_or_partial, take_moment
from harness.debuggee import Debuggee
from harness.front_ends import BY_SHAPE
from harness.scenes import Scenes, source_line

slow = pytest.mark.slow


def start_hangs(version, folder):
    app = Debuggee(version, folder, paths.HANGS)
    for scene in ("Ring=3", "Mixed", "Starved"):
        app.ask(scene)
    return app


APPS = {
    "hangs": start_hangs,
    "zoo": Debuggee,
    "tasks": lambda version, folder: Debuggee(version, folder, paths.TASKS),
}


@pytest.fixture(scope="module", params=paths.MAJORS)
def moment(request, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("moment")
    with Scenes(request.param, folder) as scenes:
        yield take_moment(cli, scenes, ["heap", "mini", "triage", "gcore", "kernel"])
    shutil.rmtree(folder)


def test_the_default_core_of_the_kernel(cli, folder):
    with Scenes(paths.NET10, folder) as scenes:
        moment = take_moment(cli, scenes, ["mini", "kernel"])
    check_kind(cli, moment, "kernel")
    assert BY_SHAPE not in cli.run(scenes.heap, "clrstack -all").output
    scenes.check_own_stacks(cli.complete(moment.dumps["kernel"], "clrstack -all")[0])
    scenes.check_own_stacks(cli.answers(moment.dumps["mini"], "clrstack -all")[0])


@slow
@pytest.mark.parametrize("kind", ["heap", "gcore", "kernel"])
def test_every_command_in_every_front_end(front_end, moment, kind):
    check_kind(front_end, moment, kind)


@slow
@pytest.mark.parametrize("name", APPS)
def test_other_apps(cli, major, folder, name):
    with APPS[name](major, folder) as app:
        moment = take_moment(cli, app, ["gcore", "kernel"])
    check_kind(cli, moment, "gcore")
    check_kind(cli, moment, "kernel")


@slow
def test_a_kernel_core_with_all_files_needs_none(front_end, major, folder):
    home = folder / "ünï cøde"
    shutil.copytree(paths.runtime_root(major), home / "dotnet")
    shutil.copytree(paths.HANGS.parent, home / "app", ignore=shutil.ignore_patterns("*.pdb"))
    with Debuggee(major, folder, home / "app/Hangs.dll", root=home / "dotnet") as app:
        app.ask("Mixed")
        moment = take_moment(front_end, app, ["kernel-0x3f"])
    if front_end.name == "cli":
        assert "Hangs.Program.Main()" in sos.attempt(moment.dumps["kernel-0x3f"], "clrstack -all")
    shutil.rmtree(home)
    # The names of native frames are in no part of a library that is loaded.
    check_kind(front_end, moment, "kernel-0x3f", but=["clrstack -all -f"])


@slow
@pytest.mark.parametrize("kind", dump_kinds.COLLECT_TYPES)
def test_dotnet_dump_collect(front_end, all_scenes, major, kind):
    scenes = all_scenes(major)
    core = scenes.dump(kind)
    (stacks,) = front_end.answers(core, "clrstack -all")
    core.unlink()
    scenes.check_own_stacks(stacks)
    assert stacks["complete"] == (kind != "collect-mini")


@slow
@pytest.mark.parametrize("kind", ["mini", "triage"])
def test_a_small_dump_has_whole_stacks_and_says_what_else_it_lacks(front_end, moment, kind):
    def frames(answer):
        return {
            thread["os_id"]: [(each["ip"], each["sp"], each["method"]) for each in thread["frames"]]
            for thread in answer["threads"]
        }

    answers = check_right_or_partial(front_end, moment, kind)
    for command, ours, whole in zip(moment.commands, answers, moment.answers, strict=True):
        if command.startswith("clrstack -all"):
            assert frames(ours) == frames(whole)
            moment.app.check_own_stacks(ours)
        assert not (ours["complete"] and command.startswith("dumpheap"))
        assert ours["complete"] or not whole["complete"] or "mini or triage dump" in ours["warnings"][0], command


@slow
@pytest.mark.parametrize("kind", ["mini", "triage", "gcore", "kernel"])
def test_the_debuggers_own_backtraces(debugger, moment, kind):
    threads = backtraces.parse(debugger.launched(moment.dumps[kind], backtraces.ALL_THREADS[debugger.name]).stdout)
    moment.app.check_own_stacks(backtraces.as_answer(threads))


@slow
@pytest.mark.parametrize("kind", ["heap", "gcore", "kernel", "mini"])
def test_the_memory_map_puts_nothing_in_a_wrong_class(cli, moment, kind):
    """Writers differ in which reserved memory and which file names they list."""
    whole = cli.complete(moment.dumps["full"], "clrmaps")[0]["regions"]
    ours = cli.answers(moment.dumps[kind], "clrmaps")[0]["regions"]
    if kind in ("gcore", "kernel"):
        committed, expected = (sum(each["committed"] for each in regions) for regions in (ours, whole))
        assert committed == pytest.approx(expected, rel=0.01)
    clashes = [
        (one, other)
        for one in ours
        for other in whole
        if max(int(one["start"], 16), int(other["start"], 16)) < min(int(one["end"], 16), int(other["end"], 16))
        and len({one["kind"], other["kind"]} - {"other"}) > 1
    ]
    assert {"gc-heap", "code-heap", "thread-stack", "managed-image"} <= {each["kind"] for each in ours}
    assert not clashes


@slow
@pytest.mark.parametrize(
    ("how", "kind", "blamed"),
    [
        ("unhandled", "unhandled-exception", 'throw new ArgumentException("the effect"'),
        ("failfast", "fail-fast", 'FailFast("the books'),
        ("overflow", "stack-overflow", "+= Even(0)"),
        ("native", "native-fault", "strlen(8)"),
        ("wild", "access-violation", "0x12345678000"),
    ],
)
def test_a_crash_that_only_the_kernel_recorded(front_end, major, folder, how, kind, blamed):
    with Debuggee(major, folder, paths.STACKS) as app:
        collect = dump_kinds.allow_kernel_core(app.pid)
        victim = int(app.ask(f"crash={how}"))
        assert app.process.wait() < 0
    (answer,) = front_end.complete(collect(folder / "crash.core"), "clrcrash")
    assert (answer["kind"], answer["thread"]["os_id"]) == (kind, victim)
    assert source_line("Failures.cs", blamed) in [(each["file"], each["line"]) for each in answer["thread"]["frames"]]


@pytest.fixture(scope="module", params=[paths.NET10, pytest.param(paths.NET11, marks=slow)])
def orphan(request, tmp_path_factory):
    """A core of the kernel's, which has no id of the app's assembly, and that assembly's bytes."""
    folder = tmp_path_factory.mktemp("orphan")
    assembly = shutil.copytree(paths.HANGS.parent, folder / "app") / "Hangs.dll"
    with Debuggee(request.param, folder, assembly) as app:
        app.ask("Ring=2")
        core = app.dump("kernel")
    yield SimpleNamespace(core=core, assembly=assembly, contents=assembly.read_bytes())
    shutil.rmtree(folder)


def test_an_assembly_without_an_id_is_known_by_its_shape(cli, orphan, folder):
    def answer_with(contents):
        orphan.assembly.write_bytes(contents)
        return cli.answers(orphan.core, "clrstack -all")[0]

    def methods(answer):
        return {frame["method"] for thread in answer["threads"] for frame in thread["frames"]}

    assert "Hangs.Program.Main()" in methods(cli.complete(orphan.core, "clrstack -all")[0])

    warned = cli.run(orphan.core, "clrstack --json", "clrstack --json", "clrfiles")
    assert (warned.status, warned.stdout.count(BY_SHAPE), warned.stderr.count(BY_SHAPE)) == (0, 2, 1)

    assert orphan.contents.count(b"\0Pauses\0") == 1
    for other in (orphan.contents.replace(b"\0Pauses\0", b"\0Clause\0"), paths.STACKS.read_bytes()):
        refused = answer_with(other)
        assert not refused["complete"]
        assert f"{orphan.assembly} is another build" in refused["warnings"][0]
        assert not any(each.startswith(("Hangs.", "Stacks.")) for each in methods(refused))

    (folder / "Hangs.dll").write_bytes(orphan.contents)
    assert "Hangs.Program.Main()" in methods(cli.answers(orphan.core, "clrstack -all", search=[folder])[0])


@slow
@pytest.mark.parametrize("kind", ["heap", "mini", "triage", "gcore", "kernel"])
def test_what_dotnet_dump_does(moment, kind):
    """The other column of the support matrix."""
    commands = ["-c", "clrstack -all", "-c", "dumpheap -stat", "-c", "exit"]
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    done = subprocess.run(
        [*sos.command_line(moment.dumps[kind]), *commands],
        env=environment,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    has_stacks, has_heap, names_types = (
        part in done.stdout for part in ("Parking.Park()", "Total ", " System.Byte[]\n")
    )
    assert (done.returncode == 0, has_stacks, has_heap, names_types) == {
        "heap": (True, True, True, True),
        "mini": (True, True, False, False),
        "triage": (True, True, False, False),
        "gcore": (True, False, True, False),
        "kernel": (False, False, False, False),
    }[kind]
