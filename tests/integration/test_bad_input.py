"""Each mistake gets one message with its cause and the next step, and the debugger lives on."""

import subprocess

import pytest
from harness import paths
from harness.debuggee import Debuggee


def failure(front_end, target, command):
    transcript = front_end.run(target, f"{command} --json", "help --json")
    answer, *later = transcript.answers
    assert answer["complete"] is False
    # A debugger also says, as it stops, why managed frames have no symbols.
    message = answer["error"]["message"]
    assert transcript.stderr.replace(f"have no symbols: {message}", "", 1).count(message) == 1
    if front_end.name == "cli":
        assert (transcript.status, later) == (2 if answer["error"]["code"] == "usage" else 1, [])
    else:
        assert [each["command"] for each in later] == ["help"]
    return answer["error"]["code"], answer["error"]["message"]


def test_debugger_without_a_process(debugger):
    transcript = debugger.bare(["codeheaps --json", "ip2md $pc --json", "clr help --json"])
    assert [answer.get("error", {}).get("code") for answer in transcript.answers] == ["no_target", "no_target", None]
    assert "there is no process or core dump. Use run, attach" in transcript.stderr


def test_no_such_process(cli):
    with subprocess.Popen(["true"]) as process:
        pass
    assert failure(cli, process.pid, "codeheaps") == (
        "no_target",
        f"there is no process {process.pid}, or it has exited. Find the pid with 'ps ax'",
    )


def test_native_process_and_its_dump(front_end, gdb, folder):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"!")
        assert process.stdout.read(1) == b"!"
        gdb.launched(process.pid, [f"gcore {folder}/native.core"])
        for target in (process.pid, folder / "native.core"):
            code, message = failure(front_end, target, "codeheaps")
            assert code == "no_runtime"
            assert "libcoreclr.so is not loaded. Check that" in message


@pytest.mark.parametrize("old", paths.OLD_RUNTIMES)
def test_old_runtime(front_end, old, folder):
    with Debuggee(old, folder, app=paths.IDLE) as app:
        for target in (app.pid, app.dump("heap")):
            code, message = failure(front_end, target, "codeheaps")
            assert code == "unsupported"
            assert f"runs .NET {old}, " in message
            assert "Use dotnet-dump" in message


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "it is empty"), (b"hello\n" * 100, "not an ELF file"), (b"\x7fELF\x02\x01\x01", "damaged or cut short")],
)
def test_file_that_is_no_core(cli, folder, contents, cause):
    (folder / "file").write_bytes(contents)
    code, message = failure(cli, folder / "file", "codeheaps")
    assert code == "no_target"
    assert cause in message
    assert "Make one with createdump" in message


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/bin/sh", "a program or a library"), ("/tmp", "not a regular file"), ("/no/such.core", "No such file")],
)
def test_path_that_is_no_core(cli, path, cause):
    assert cause in failure(cli, path, "codeheaps")[1]
    for debugger in ("gdb", "lldb"):
        transcript = cli(debugger, path)
        assert transcript.status == 1
        assert cause in transcript.stderr


MISTAKES = {
    "ip2md xyzzy": ("usage", "'xyzzy' is not an address"),
    "ip2md 0x": ("usage", "'0x' is not an address"),
    "ip2md 12345678123456781": ("usage", "wider than 64 bits"),
    "ip2md $nosuchregister": ("usage", "is not an address"),
    "ip2md $pc - 8": ("usage", "must stand alone"),
    "ip2md": ("usage", "an argument is missing. Usage: ip2md"),
    "codeheaps -bogus": ("usage", "unknown option -bogus. Usage: codeheaps [-methods]"),
    "eeversion now": ("usage", "unexpected argument now"),
    "codeheaps 10": ("not_found", "no code heap is at or holds 0x10"),
    "dumpmd 10": ("not_found", "0x10 is not a MethodDesc"),
    "dumpmt $sp": ("not_found", "is not a MethodTable"),
    "name2ee Nowhere!Zoo.Cat": ("not_found", "no module named Nowhere"),
    "name2ee Zoo!Cat": ("not_found", "Give the namespace too"),
    "name2ee Zoo!": ("usage", "a module or a name is missing"),
    "clrmodules -n (": ("usage", "not a regular expression"),
    "setclrpath /no/such/folder": ("usage", "cannot search /no/such/folder"),
    "help nothing": ("usage", "there is no command 'nothing'"),
}


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_mistakes_in_commands(front_end, zoo10, kind):
    target = zoo10.targets[kind]
    if front_end.name == "cli":
        errors = [failure(front_end, target, command) for command in MISTAKES]
    else:
        errors = [tuple(answer["error"].values()) for answer in front_end.answers(target, *MISTAKES)]
    for (code, message), (expected_code, part) in zip(errors, MISTAKES.values(), strict=True):
        assert (code, part in message) == (expected_code, True), message


def test_near_misses_are_not_taken_for_methods_or_types(cli, zoo):
    method, table = zoo.method("Hot")["method_desc"], zoo.method("Hot")["method_table"]
    misses = [
        f"dumpmd {address:x}"
        for address in (method + 1, method + 8, method + 16, method - 8, table, zoo.method("Hot")["entry"])
    ]
    misses += [f"dumpmt {address:x}" for address in (table + 1, table + 2, table + 8, table - 8, method)]
    assert {failure(cli, zoo.pid, command)[0] for command in misses} == {"not_found"}
