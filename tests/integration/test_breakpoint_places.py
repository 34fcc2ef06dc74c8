"""What the names and lines that bpmd is given stand for, and the lines that a debugger shows after a hit."""

import re

import pytest
from harness import paths
from harness.breaks import LIST, assert_counts, count, counters, launch, listed, reported
from harness.scenes import source_line

pytestmark = pytest.mark.slow


def line(text):
    return source_line("Names.cs", text, "Breaks")[1]


def test_methods_go_by_their_names_in_the_source(gdb):
    names = ["Names.Area", "Names.System.IComparable<int>.CompareTo", "Names.Dispose", "Names.Local", "Names.Captures"]
    count(gdb, paths.NET10, names, ["names"])


def test_generic_arguments_are_ignored_and_the_compilers_brackets_are_not(gdb):
    meanings = {
        "Box<int>.Put": "Box.Put",
        "Breaks.Box[T].Put": "Box.Put",
        "Box`1[[System.Int32, System.Private.CoreLib]].Put": "Box.Put",
        "Box<List<System.String>>.Lid.Close<U>": "Box.Lid.Close",
        "Box<T>..ctor": "Box..ctor",
        "Names.IShape.Area": "Names.Area",
        "Lines.<>c.<Run>b__0_0": "line lambda",
    }
    lines = [*counters(f"'{name}'" for name in meanings), "run", LIST]
    transcript = launch(gdb, paths.NET10, lines, ["shapes", "names", "lines"])
    counts = reported(transcript.stdout)
    assert_counts(listed(transcript, meanings), {name: counts[meant] for name, meant in meanings.items()})
    assert re.findall(r"breakpoint (\d) .*generic arguments are ignored", transcript.stderr) == list("12345")


def test_near_misses_are_told_of(gdb):
    comments = [line(text) for text in ("// between two", "// before the constructor", "// inside the constructor")]
    asked = [f"bpmd Names.cs:{number}" for number in comments]
    asked += ["bpmd Calls.Hott", "bpmd Box<T.Put", "stoponthrow Outer<T>.Trouble"]
    lines = ["bpmd Program.Done", "bpmd Calls.Cold", "run", *(f"{command} --json" for command in asked)]
    transcript = launch(gdb, paths.NET10, lines, ["done"])
    between, before, inside, typo, unpaired, throw = transcript.answers
    for answer in (between, before):
        assert "outside any method's statements" in answer["error"]["message"]
    assert f"so it is at line {comments[2] + 1}" in inside["warnings"][0]
    assert typo["breakpoints"][0]["state"] == "pending"
    assert "Breaks.Calls in Breaks.dll declares no method Hott" in typo["warnings"][0]
    assert "Breaks.Calls in Breaks.dll declares no method Cold" in transcript.stderr
    assert "do not pair up" in unpaired["error"]["message"]
    assert "without generic arguments" in throw["error"]["message"]


def test_a_stop_names_its_line_and_next_keeps_to_the_lines_of_a_loop(debugger, major):
    head, body = line("// the loop's head"), line("// the loop's body")
    where = "bt 1" if debugger.name == "gdb" else "frame info"
    lines = ["bpmd Names.Loop", f"bpmd Names.cs:{body}", "run", "continue", "bpmd -clear", *["next", where] * 4]
    output = launch(debugger, major, lines, ["loop"]).output
    stops = re.findall(r"Managed breakpoint \d, hit 1, .*Names.Loop\(\) at .*/Names.cs:(\d+)", output)
    assert stops == [str(head), str(body)]
    frames = re.findall(r"^(?:frame )?#0\b.*Names.cs:(\d+)", output, re.MULTILINE)
    assert frames == [str(head), str(body)] * 2, output[-3000:]
