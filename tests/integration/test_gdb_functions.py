"""$clr_method and $clr_type, against what the debuggees report and count."""

import re

import pytest
from harness import breaks, paths, runtime_logs
from harness.core_editor import CoreEditor

pytest_plugins = ["harness.objects"]

# Without calls gdb cannot allocate in the process.
NO_CALLS = "set may-call-functions off"


def evaluate(gdb, target, expressions):
    lines = [NO_CALLS, *(f'printf "<<%s>>\\n", {each}' for each in expressions)]
    transcript = gdb.launched(target, lines, follows=False)
    return re.findall(r"^<<(.*)>>$", transcript.stdout, re.MULTILINE), transcript.stderr


@pytest.mark.parametrize("kind", ["heap", pytest.param("live", marks=pytest.mark.slow)])
def test_clr_type_names_objects_and_nothing_else(gdb, objects10, kind):
    handles = objects10.report["handles"]
    expected = {
        f"$clr_type(*(void **){handles[name]})": each["type"] for name, each in objects10.truth["values"].items()
    }
    nothing = ["0", "5", "-1", "$sp", f"*(char **){handles['numbers']} + 8", objects10.report["method_tables"]["box"]]
    expected |= {f"$clr_type({each})": "" for each in nothing}
    mistakes = ["$clr_type()", "$clr_method(1, 2)", '$clr_type("text")']
    answers, errors = evaluate(gdb, objects10.targets[kind], [*expected, *mistakes])
    assert answers == list(expected.values())
    assert errors.count("takes one address") == len(mistakes)


@pytest.mark.slow
def test_clr_type_fails_where_damage_leaves_it_open(gdb, objects10, folder):
    damaged = CoreEditor(objects10.core, folder / "damaged.core")
    damaged.set_pointer(objects10.address("numbers"), 0x1234)
    answers, errors = evaluate(gdb, damaged.path, [f"$clr_type({objects10.address(n)})" for n in ("numbers", "shelf")])
    assert answers == ["Objects.Shelf"]
    assert "$clr_type cannot tell" in errors


@pytest.mark.slow
def test_clr_method_names_what_the_runtime_logged(gdb, zoo, target):
    bodies = [body for body in runtime_logs.live_bodies(zoo) if body.owner.startswith("Zoo.") and body.name.isascii()]
    answers, _ = evaluate(gdb, target, [f"$clr_method({at})" for at in [*(b.probes[1] for b in bodies), 0, "$sp"]])
    assert len(bodies) > 20
    assert answers[-2:] == ["", ""]
    for body, name in zip(bodies, answers[:-2], strict=True):
        assert name.startswith(body.owner)
        assert f".{body.name}" in name


@pytest.mark.slow
def test_the_manuals_conditions_count_what_the_program_does(gdb, major):
    manual = (paths.ROOT / "docs/scripting.md").read_text().replace("Shop.", "Breaks.")
    from_pick, with_string, show = re.search(r"```gdb\n(.*?)\n```", manual, re.DOTALL)[1].split("\n")
    conditions = [from_pick, with_string, with_string.replace("System.String", "System.Object")]
    # It is called once, with a box that was just made.
    conditions += [with_string.replace("Program.Count", "Calls.Measure").replace("System.String", "Breaks.Square")]
    lines = [NO_CALLS, "bpmd Program.Done", "run", "finish", show]
    lines += [line for each in conditions for line in (each, "ignore $bpnum 1000000")]
    lines += ["continue", "info breakpoints"]
    # Every method stays in its first body, which has no tail calls.
    scenes = ["shapes", "done", "reset", "shapes", "threads=0"]
    transcript = breaks.launch(gdb, major, lines, scenes, DOTNET_TC_CallCounting="0")
    counts = breaks.reported(transcript.stdout)
    assert "\nBreaks.Program.Play(System.String)\n" in transcript.stdout
    assert "Error in testing" not in transcript.stderr
    left = [int(each) for each in re.findall(r"ignore next (\d+) hits", transcript.stdout)]
    assert [1000000 - each for each in left] == [counts["Calls.Pick"], sum(counts.values()), 0, 1]
