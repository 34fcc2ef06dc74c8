"""Truncated dumps say so, give what is left, and give nothing that the whole dump does not."""

import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import all_commands, dump_kinds, paths, sos
from harness.core_parts import CoreParts, sparse_copy
from harness.debuggee import Debuggee
from harness.scenes import Scenes
from harness.sharing import on_demand

slow = pytest.mark.slow
WRITERS = {"heap": "createdump", "full": "createdump", "gcore": "gcore", "kernel": "kernel"}
IDENTITIES = ("os_id", "address", "start", "sp", "mt", "name")
# Sums over what could be read. Any other number must be the whole dump's.
TALLIES = {"count", "bytes", "total"}
ROOTS_IN_DOUBT = "the cut took roots"


@pytest.fixture(scope="module")
def wholes(tmp_path_factory):
    """Gives a dump of each writer, all of one process."""

    def make(folder, version):
        with Scenes(version, folder) as scenes:
            return {"heap": scenes.heap} | {kind: scenes.dump(kind) for kind in list(WRITERS)[1:]}

    yield from on_demand(tmp_path_factory, make)


def cut_points(cli, core):
    """By name, from the longest file to the shortest. The flag says whether the runtime's variables are left."""
    parts = CoreParts(core)
    runtime = cli.complete(core, "clrinfo")[0]["runtime"]
    data, *later = parts.writable_from(int(runtime["base"], 16))
    assert data.address <= int(runtime["descriptor"], 16) < data.address + data.stored + (1 << 20)
    after_variables = next(each for each in later if each.address > data.address + (1 << 20)).offset
    points = {
        "last byte": parts.size - 1,
        "main stack": parts.main_stack.end - 5000,
        "before the main stack": parts.main_stack.offset,
        "after the runtime": after_variables,
        "before the runtime": data.offset,
        "half": parts.size // 2,
        "first page": parts.memory[0].offset + 100,
        "end of the notes": parts.notes.end - 10000,
        "middle of the notes": parts.notes.offset + parts.notes.stored // 2,
        "first note": parts.notes.offset + 50,
        "program headers": 1000,
        "file header": 64,
    }
    return [(name, size, size >= after_variables) for name, size in sorted(points.items(), key=lambda each: -each[1])]


def claims(item):
    """The keys that say something of the process, as opposed to what is unknown of it."""
    others = {"number"} if "os_id" in item else set()  # a thread's place in our list
    if item.get("complete") is False:
        # Stacks that are cut short are grouped by what is left of them.
        others |= {"complete", "reason", "threads", "count"}
    if item.get("module") == "(the program)":
        others.add("module")
    if (item.get("root") or {}).get("conservative"):
        others.add("root")
    return item.keys() - others


def untruths(cut, whole, key="", place=""):
    """Where `cut` says something that `whole` does not."""
    # The return from a signal handler is native code, and is known for more only while its library is.
    if cut is None or cut == whole or (key, cut, whole) == ("kind", "native", "signal"):
        return []
    # These say that something is unknown. .NET 11 keeps an assembly from bytes above its own variables.
    if (key, cut) == ("state", "unavailable") or (key == "method" and re.fullmatch(r"<MethodDesc 0x\w+>", cut)):
        return []
    if isinstance(cut, dict) and isinstance(whole, dict):
        names = claims(cut)
        return [each for name in names for each in untruths(cut[name], whole.get(name), name, f"{place}.{name}")]
    if isinstance(cut, list) and isinstance(whole, list):
        return [each for item in cut for each in item_untruths(item, whole, key, f"{place}[]")]
    if key in TALLIES and isinstance(cut, int) and isinstance(whole, int) and cut < whole:
        return []
    return [f"{place}: {str(cut)[:100]} for {str(whole)[:100]}"]


def item_untruths(item, items, key, place):
    if item in items:
        return []
    identity = next((name for name in IDENTITIES if isinstance(item, dict) and item.get(name) is not None), None)
    namesakes = [each for each in items if not identity or each.get(identity) == item[identity]]
    return min((untruths(item, each, key, place) for each in namesakes), key=len, default=[f"{place}: {item}"[:200]])


def without_verdict(answer):
    return {key: value for key, value in answer.items() if key not in ("complete", "warnings", "error")}


def is_refused(answer):
    """As dumpil is for a DynamicMethod, on any dump."""
    return answer.get("error", {}).get("code") == "unsupported"


def check_answer(answer, whole, missing):
    if is_refused(answer):
        return [] if answer["error"] == whole.get("error") else ["it is refused only when cut"]
    if answer["complete"]:
        return [] if answer == whole else ["it differs, and claims to be complete"]
    assert re.match(rf"the dump is truncated(: {missing} of its| inside its headers)", answer["warnings"][0]), answer
    if "error" in answer:
        assert (answer["error"]["code"], "truncated" in answer["error"]["message"]) == ("unreadable", True)
    if any(each.startswith(ROOTS_IN_DOUBT) for each in answer["warnings"]):
        return []
    return untruths(without_verdict(answer), without_verdict(whole))


def check_cuts(cli, core, folder, commands, names=None):
    size = core.stat().st_size
    expected = all_commands.answers(cli, core, commands)
    assert [
        (each["command"], each["warnings"], each.get("error"))
        for each in expected
        if not each["complete"] and not is_refused(each)
    ] == []
    points = [point for point in cut_points(cli, core) if not names or point[0] in names]
    cut = sparse_copy(core, folder / "cut.core")
    faults = []
    for name, kept, has_runtime in points:
        os.truncate(cut, kept)
        (info,) = cli.answers(cut, "clrinfo")
        assert info["target"]["dump"]["missing_bytes"] == (size - kept if kept > 1000 else None), name
        assert (info["complete"], "error" in info, bool(info["runtime"])) == (False, False, has_runtime), name
        for command, answer, whole in zip(commands, all_commands.answers(cli, cut, commands), expected, strict=True):
            faults += [f"{name}: {command}: {each}" for each in check_answer(answer, whole, size - kept)[:5]]
            if has_runtime and command == "dumpheap -stat":
                assert without_verdict(answer) == without_verdict(whole), name
            if has_runtime and command == "codeheaps -methods":
                assert [each["start"] for each in answer["bodies"]] == [each["start"] for each in whole["bodies"]], name
            if not has_runtime and command != "threads":
                assert "runtime's variables" in answer["error"]["message"], name
    assert not faults, "\n".join(faults)


def test_a_few_cuts_of_a_crash_dump(cli, scenes10, folder):
    commands = ["dumpheap -stat", "clrstack -all", "threads"]
    check_cuts(cli, scenes10.heap, folder, commands, {"main stack", "half", "program headers"})


@slow
@pytest.mark.parametrize("kind", WRITERS)
def test_every_command_at_every_cut(cli, wholes, major, kind, folder):
    dumps = wholes(major)
    check_cuts(cli, dumps[kind], folder, all_commands.for_dump(cli, dumps["full"]))


@slow
@pytest.mark.parametrize("kind", ["heap", "kernel"])
def test_without_the_runtime_threads_and_native_modules_are_left(front_end, cli, wholes, kind, folder):
    core = wholes(paths.NET10)[kind]
    whole, threads = cli.complete(core, "clrinfo", "threads")
    cut = sparse_copy(core, folder / "cut.core")
    os.truncate(cut, core.stat().st_size // 2)
    listed, info, heap = front_end.answers(cut, "threads", "clrinfo", "dumpheap -stat")
    assert {each["os_id"] for each in listed["threads"]} == {each["os_id"] for each in threads["threads"]}
    assert [(each["path"], each["base"]) for each in info["native_modules"]] == [
        (each["path"], each["base"]) for each in whole["native_modules"]
    ]
    assert (info["target"]["dump"]["writer"], info["commands"]["served"]) == (WRITERS[kind], ["threads", "setthread"])
    assert "copied whole" in info["advice"][0]
    assert "runtime's variables" in heap["error"]["message"]


@slow
@pytest.mark.parametrize("point", ["first note", "before the main stack", "after the runtime"])
def test_a_gcore_without_notes_has_its_modules_recovered(cli, wholes, major, point, folder):
    core = wholes(major)["gcore"]
    cut = sparse_copy(core, folder / "cut.core")
    os.truncate(cut, next(size for name, size, _ in cut_points(cli, core) if name == point))
    (whole,), (info,) = cli.complete(core, "clrinfo"), cli.answers(cut, "clrinfo")
    real = {each["base"]: each for each in whole["native_modules"]}
    assert (info["runtime"]["path"], info["target"]["pid"]) == (whole["runtime"]["path"], None)
    assert all(each["build_id"] == real[each["base"]]["build_id"] for each in info["native_modules"])
    if point == "first note":
        assert [Path(each["path"]).resolve() for each in info["native_modules"]] == [
            Path(each["path"]) for each in real.values()
        ]
    refusal = cli("gdb", cut)
    assert (refusal.status, "gdb refuses" in refusal.stderr, f"'clrlens {cut}'" in refusal.stderr) == (1, True, True)


@slow
@pytest.mark.parametrize("kind", ["heap", "kernel"])
def test_debuggers_answer_as_the_cli_does(debugger, cli, wholes, major, kind, folder):
    core = wholes(major)[kind]
    cut = sparse_copy(core, folder / "cut.core")
    os.truncate(cut, CoreParts(core).main_stack.offset)
    commands = ["pstacks", "dumpheap -stat", "codeheaps -methods"]
    answers = debugger.answers(cut, *commands)
    assert [without_verdict(each) for each in answers] == [
        without_verdict(each) for each in cli.answers(cut, *commands)
    ]
    assert "the dump is truncated" in answers[0]["warnings"][0]


@slow
def test_a_core_that_the_kernel_cut_at_its_limit(cli, folder):
    with Debuggee(paths.NET10, folder, paths.IDLE) as app:
        collect = dump_kinds.allow_kernel_core(app.pid)
        resource.prlimit(app.pid, resource.RLIMIT_CORE, (1 << 20, 1 << 20))
        app.process.send_signal(signal.SIGSYS)
        app.process.wait()
    core = collect(folder / "cut")
    (info,) = cli.answers(core, "clrinfo")
    promised = max(segment.end for segment in CoreParts(core).memory)
    assert (info["target"]["pid"], info["target"]["dump"]["missing_bytes"]) == (app.pid, promised - core.stat().st_size)
    assert "ulimit -c" in info["advice"][0]


@slow
def test_a_gcore_that_was_stopped_has_no_headers(cli, folder):
    with Debuggee(paths.NET10, folder, paths.IDLE) as app:
        gcore = ["gdb", "-nx", "-batch", "--readnever", "-p", str(app.pid), "-ex", f"gcore {folder}/cut"]
        limited = ["prlimit", f"--fsize={5 << 20}", "--core=0", *gcore]
        subprocess.run(limited, capture_output=True, env=paths.clean_environment(), timeout=dump_kinds.TIMEOUT)
    assert "gcore writes them last" in cli.answers(folder / "cut", "clrinfo")[0]["error"]["message"]


@slow
def test_a_dump_that_shrinks_during_a_command(gdb, scenes10, folder):
    """The command's own output sets off the truncation, so it falls between two reads."""
    core = sparse_copy(scenes10.heap, folder / "shrinking.core")
    launcher = [paths.INSTALLED_CLI, "gdb", core, "-nx", "-batch", "-ex", "clr dumpheap", "-ex", "echo alive\\n"]
    environment = paths.clean_environment(**gdb.environment)
    with subprocess.Popen(launcher, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment) as process:
        assert any(re.match(rb" *Address +MT", line) for line in process.stdout)
        os.truncate(core, 0)
        rest = process.stdout.read().decode()
    assert (process.returncode, "a file shrank" in rest, rest.endswith("alive\n")) == (0, True, True), rest[-1000:]


@slow
@pytest.mark.parametrize("kind", WRITERS)
def test_what_dotnet_dump_does_with_a_cut(wholes, kind, folder):
    core = wholes(paths.NET10)[kind]
    cut = sparse_copy(core, folder / "cut.core")
    os.truncate(cut, CoreParts(core).main_stack.offset)
    output = sos.attempt(cut, "dumpheap -stat")
    outcome = {"gcore": "DumpTargetFactory.OpenDump", "kernel": sos.NO_RUNTIME_OR_CRASH}.get(kind, " objects, ")
    assert (bool(re.search(outcome, output)), "truncated" in output.lower()) == (True, False), output[-2000:]
