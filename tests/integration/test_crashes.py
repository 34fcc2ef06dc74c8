"""clrcrash and bt on the dumps that the runtime writes as it dies."""

import re

import pytest
from harness import backtraces, paths
from harness.scenes import crash, source_line
from harness.sharing import on_demand

# How to die: the kind, what the runtime itself prints, and the line that is to blame.
WAYS = {
    "unhandled": (
        "unhandled-exception",
        "System.ArgumentException: the effect",
        'throw new ArgumentException("the effect"',
    ),
    "null": ("unhandled-exception", "System.NullReferenceException: Object reference", "+= Scenes.LengthOfNothing();"),
    "failfast": ("fail-fast", "the books do not balance", 'FailFast("the books'),
    "assert": ("fail-fast", "the assertion", "Trace.Assert("),
    "handler": ("fail-fast", "System.InvalidOperationException: the last straw", '"giving up"'),
    "overflow": ("stack-overflow", "Stack overflow", "+= Even(0)"),
    "memory": ("out-of-memory", "Out ?[Oo]f ?[Mm]emory", "hoard.Add("),
    "native": ("native-fault", "", "strlen(8)"),
    "wild": ("access-violation", "System.AccessViolationException: Attempted", "0x12345678000"),
    "abort": ("abort", "", "                abort();"),
}


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):

    def make(folder, version, how):
        return crash(version, how, folder)

    yield from on_demand(tmp_path_factory, make)


@pytest.mark.parametrize("how", WAYS)
def test_the_thread_and_the_cause_are_those_that_the_runtime_printed(cli, crashes, major, how):
    kind, printed, blamed = WAYS[how]
    core, victim, stderr = crashes(major, how)
    answer, stack = cli.complete(core, "clrcrash", "clrstack -f -c 40")
    assert (answer["kind"], answer["thread"]["os_id"], stack["threads"][0]["os_id"]) == (kind, victim, victim)
    assert source_line("Failures.cs", blamed) in [(each["file"], each["line"]) for each in answer["thread"]["frames"]]
    text = cli.run(core, "clrcrash").stdout
    assert re.search(printed, stderr)
    assert re.search(printed, text)
    assert text.count("\n") <= 24
    if how == "native":
        assert (answer["signal"], answer["fault_address"]) == ("SIGSEGV", "0x8")
        assert answer["thread"]["frames"][0]["module"] == paths.libc_file()


def test_signatures_are_the_same_in_another_run_and_runtime_and_differ_between_defects(cli, crashes):
    ten, eleven = ([cli.complete(crashes(major, how)[0], "clrcrash")[0] for how in WAYS] for major in paths.MAJORS)
    assert [(each["signature"], each["bucket"]) for each in ten] == [
        (each["signature"], each["bucket"]) for each in eleven
    ]
    assert len({each["bucket"] for each in ten}) == len(WAYS) - 1
    signatures = {how: each["signature"] for how, each in zip(WAYS, ten, strict=True)}
    # These two fail in one way in one method.
    assert signatures["assert"] == signatures["failfast"]
    assert signatures["handler"] == "fail-fast in Stacks.Failures.FailInHandler < Stacks.Failures.Die"


def test_an_overflow_is_one_screen_and_as_deep_as_the_runtime_counted(cli, crashes, major):
    core, _, stderr = crashes(major, "overflow")
    text = cli.run(core, "clrstack").stdout
    assert text.count("\n") < 14
    assert "Failures.Die" in text
    folded = int(re.search(r"more times \((\d+) frames\)", text)[1])
    theirs = (
        2 * int(re.search(r"Repeated (\d+) times", stderr)[1]) + len(re.findall(r"Failures\.(Even|Odd)", stderr)) - 2
    )
    assert folded + len(re.findall(r"Failures\.(Even|Odd)", text)) == theirs > 260000


@pytest.mark.parametrize("how", ["null", "native", pytest.param("unhandled", marks=pytest.mark.slow)])
def test_the_debuggers_give_the_same_verdict_and_unwind_through_the_handlers(cli, debugger, crashes, major, how):
    core, victim, _ = crashes(major, how)
    (ours,), (theirs,) = cli.complete(core, "clrcrash"), debugger.complete(core, "clrcrash")
    assert theirs["thread"]["frames"] == ours["thread"]["frames"]
    frames = backtraces.all_threads(debugger, core)[victim]
    assert [(frame.file, frame.line) for frame in frames if frame.is_managed and frame.file] == [
        (frame["file"], frame["line"]) for frame in ours["thread"]["frames"] if frame["file"]
    ]
    assert backtraces.reaches_root(frames)


def test_bt_goes_on_from_the_spare_stack_of_an_overflow(debugger, crashes, major):
    core, victim, _ = crashes(major, "overflow")
    transcript = debugger.launched(core, [f"clr setthread -t {victim}", "bt 60"])
    names = re.findall(r"Stacks\.Failures\.(\w+)", transcript.stdout)
    assert len(names) > 30, transcript.output[-3000:]
    assert {names[0], names[1]} == {"Even", "Odd"}
    assert names == (names[:2] * 30)[: len(names)]


def test_a_process_that_only_handles_exceptions_has_not_crashed(front_end, scenes):
    for target in (scenes.pid, scenes.heap):
        answer = front_end.complete(target, "clrcrash")[0]
        assert (answer["kind"], answer["thread"], answer["signature"]) == ("none", None, None)
