"""The records of jittrace, against the runtime's jitdump and what the Tracee sees of itself."""

import re

import pytest
from harness.traces import PAIRS, SLOW, Trace, assert_same_compilations, launch


@pytest.fixture(params=PAIRS)
def trace(request, whole_traces):
    return whole_traces(*request.param)


def test_compilations_equal_the_runtimes_log(trace):
    assert_same_compilations(trace.records, trace.logged)
    assert [record["order"] for record in trace.records] == list(range(1, len(trace.logged) + 1))
    assert {record["tier"] for record in trace.records} >= {
        "tier0",
        "tier0-instrumented",
        "tier1",
        "osr",
        "optimized",
        "minopts",
    }
    assert len({record["os_id"] for record in trace.all("Climb")}) == 8
    assert [record["problem"] for record in trace.records if record["problem"]] == []
    # An lldb that was started by hand is told of its trouble with child processes.
    warnings = [line for line in trace.transcript.stderr.splitlines() if "warning" in line]
    assert ["starts a child" in line for line in warnings] == [True] * ("(lldb)" in trace.transcript.stdout)


def test_status_follows_the_process(trace):
    before, after, _ = trace.transcript.answers
    assert (before["state"], before["records"], before["format"], before["file"]) == (
        "waiting",
        0,
        "jsonl",
        str(trace.path),
    )
    assert (after["state"], after["records"], after["filtered"], after["complete"]) == (
        "ended",
        len(trace.logged),
        0,
        True,
    )


def test_time_and_il_size_are_the_runtimes_own(trace):
    timed = trace.only("Timed")
    assert (timed["elapsed_ns"], timed["il_size"]) == (
        trace.report["timed"]["nanoseconds"],
        trace.report["timed"]["il_size"],
    )
    assert timed["os_id"] == trace.report["pid"]
    assert all(0 < record["duration_ns"] <= record["elapsed_ns"] for record in trace.records)
    times = [trace.span[0], *(record["time"] for record in trace.records), trace.span[1]]
    assert times == sorted(times)


def test_only_promotions_are_background(trace):
    assert [record["background"] for record in trace.all("Hot")] == [False, True, True]
    for record in trace.records:
        assert record["background"] == (record["tier"] in ("tier0-instrumented", "tier1-instrumented", "tier1"))
    osr = next(record for record in trace.all("LongLoop") if record["tier"] == "osr")
    assert osr["stack"][0]["method"] == "Tracee.Scenes.LongLoop()"


@pytest.mark.parametrize("label", ["Direct", "Initializer", "FromFramework", "FromNative", "InHandler"])
def test_stack_is_the_one_that_the_method_then_sees(trace, label):
    name = ".cctor" if label == "Initializer" else label
    (record,) = [
        each for each in trace.all(name) if each["method"].startswith("Tracee.Scenes") and "<>c" not in each["method"]
    ]
    seen = trace.report["stacks"][label]
    frames = iter(record["stack"])
    # StackTrace hides stubs, handlers' own frames and some of the runtime's.
    for method, line in seen:
        named = (frame for frame in frames if re.search(rf"\.{re.escape(method)}[(\[]", frame["method"]))
        assert any(frame["line"] == (line or None) for frame in named), (method, line, record["stack"])
    own = [frame for frame in record["stack"] if frame["module"] == "Tracee.dll" and frame["line"]]
    assert len(own) >= len([line for _, line in seen if line]) > 0
    assert all(frame["file"].endswith(("Scenes.cs", "Program.cs")) for frame in own)
    assert not record["stack_is_cut"]


def test_deep_stack_is_cut_and_says_so(trace):
    record = trace.only("AtTheBottom")
    assert record["stack_is_cut"]
    assert [frame["method"] for frame in record["stack"]] == ["Tracee.Scenes.Recurse(Int32)"] * 1024


def shape(type_):
    arguments = ",".join(shape(each) for each in type_["generic_arguments"])
    return type_["name"] + (f"<{arguments}>" if arguments else "")


def test_generic_arguments_are_trees(trace):
    function = trace.only("Take")["function"]
    owner = function["type"]
    assert (owner["module"], owner["namespace"], owner["enclosing"]) == ("Tracee.dll", "Tracee", ["Outer`1", "Middle"])
    assert shape(owner) == "Inner`1<Int32,Box`1<Int64>>"
    assert [shape(each) for each in function["generic_arguments"]] == [
        "KeyValuePair`2<Byte,Box`1<Box`1<Char>>>",
        "__Canon",
    ]
    assert function["generic_arguments"][0]["module"] == "System.Private.CoreLib.dll"
    assert shape(trace.only("Nested")["function"]["generic_arguments"][0]) == "Box`1<" * 150 + "Int32" + ">" * 150


@pytest.mark.parametrize(
    ("seed", "caller"), [("Single", "DynamicClass.Dynamic{}<a"), ("Double", "Plugins.Type{0}.Run{0}(")]
)
def test_code_at_a_reused_address_has_its_new_name(trace, seed, caller):
    called = [each for each in trace.all("CalledBy") if seed in shape(each["function"]["generic_arguments"][0])]
    assert len(called) == 8
    for number, record in enumerate(called):
        assert record["stack"][0]["method"].startswith(caller.format(number))
        assert record["stack"][-1]["method"].startswith(("Tracee.Program.Main", "System.Environment.CallEntryPoint"))
    callers = [each["start"] for each in trace.records if each["method"].startswith("DynamicClass.Dynamic")]
    assert len(set(callers)) < len(callers) == 8


def totals(rows):
    return {row["name"]: (row["count"], row["bytes"]) for row in rows}


def test_report_adds_up_the_runtimes_log(trace):
    report = trace.transcript.answers[2]
    assert (report["count"], report["bytes"]) == (len(trace.logged), sum(body.size for body in trace.logged))
    assert report["duration_ns"] == sum(record["duration_ns"] for record in trace.records)
    by_tier = {
        tier: [body.size for body in trace.logged if body.tier == tier] for tier in {body.tier for body in trace.logged}
    }
    assert totals(report["tiers"]) == {tier: (len(sizes), sum(sizes)) for tier, sizes in by_tier.items()}
    own = [body.size for body in trace.logged if "[Tracee] Tracee." in body.description]
    assert totals(report["namespaces"])["Tracee"] == (len(own), sum(own))
    for table in ["modules", "namespaces", "call_sites"]:
        assert sum(row["count"] for row in report[table]) == len(trace.logged)
        assert [row["duration_ns"] for row in report[table]] == sorted(
            (row["duration_ns"] for row in report[table]), reverse=True
        )
    # Recursion counts once.
    assert [row["count"] for row in report["source_lines"] if "Recurse" in row["name"]] == [1]
    assert sum(row["count"] for row in report["call_sites"] if "Scenes.Climb" in row["name"]) == 8 * 12


@SLOW
@pytest.mark.parametrize(
    "setting", ["TieredCompilation=0", "TC_QuickJit=0", "ReadyToRun=0", "TieredPGO=0", "gcServer=1"]
)
def test_other_settings(gdb, folder, major, setting):
    name, value = setting.split("=")
    lines = [f"jittrace start -o {folder}/t", "run"]
    trace = Trace(folder / "t", launch(gdb, major, folder, lines, **{f"DOTNET_{name}": value}))
    assert_same_compilations(trace.records, trace.logged)
    assert [record["problem"] for record in trace.records if record["problem"]] == []
