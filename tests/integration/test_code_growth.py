"""codeheaps -stat and -holders, against the runtime's log of its code and the Growth debuggee's report."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from harness import paths, runtime_logs
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.sharing import on_demand

GROWTH = paths.DEBUGGEES / "growth/Growth.dll"
TALLY = ("methods", "bytes", "superseded_methods", "superseded_bytes")

# The tiers that each method went through, and which of those bodies no new call can come to.
HISTORIES = {
    "::Cold(": [("tier0", False)],
    "::Warm(": [("tier0", True), ("tier0-instrumented", False)],
    "::Hot(": [("tier0", True), ("tier0-instrumented", True), ("tier1", False)],
    "+Once]": [("tier0", False), ("osr", False)],
    "+ThenWarm]": [("tier0", True), ("osr", True), ("tier0-instrumented", False)],
    "+WarmThenLong]": [("tier0", True), ("tier0-instrumented", False), ("osr", False)],
    "+LongAcrossWarming]": [("tier0", True), ("tier0-instrumented", False), ("osr", True)],
    "+ThenHot]": [("tier0", True), ("osr", True), ("tier0-instrumented", True), ("tier1", False)],
}


@pytest.fixture(scope="module")
def growths(tmp_path_factory):

    def make(folder, version):
        growth = Debuggee(version, folder, GROWTH)
        growth.settle()
        growth.targets = {"live": growth.pid, "heap": growth.dump("heap")}
        return growth

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture
def growth(growths, version):
    return growths(version)


@pytest.fixture(params=["live", "heap"])
def target(request, growth):
    return growth.targets[request.param]


def logged_bodies(growth, answer):
    """The bodies that the runtime logged and still has, each marked with whether it is superseded."""
    # The log leaves out a method's own type arguments, so only the MethodDesc tells instantiations apart.
    listed = {int(body["start"], 16): body["method_desc"] for body in answer["bodies"]}
    logged = runtime_logs.live_bodies(growth)
    bodies = [body for body in logged if not body.may_be_collected or body.start in listed]
    replaced = set()
    for body in reversed(bodies):
        method = (body.description.rpartition("[")[0], listed[body.start])
        body.is_superseded = method in replaced or (body.tier == "osr" and "+LongAcrossWarming]" in body.description)
        if body.tier != "osr":
            replaced.add(method)
    return bodies


def tally(bodies):
    superseded = [body.size for body in bodies if body.is_superseded]
    return (len(bodies), sum(body.size for body in bodies), len(superseded), sum(superseded))


def tally_of(*rows):
    return tuple(sum(row[key] for row in rows) for key in TALLY)


def named(rows, name):
    return [row for row in rows if row["name"] == name]


def check_totals(answer, bodies):
    assert {int(body["start"], 16): body["superseded"] for body in answer["bodies"]} == {
        body.start: body.is_superseded for body in bodies
    }
    assert tally_of(answer["totals"]) == tally(bodies)
    assert {row["tier"]: tally_of(row) for row in answer["tiers"]} == {
        tier: tally([body for body in bodies if body.tier == tier]) for tier in {body.tier for body in bodies}
    }
    for table in ("tiers", "modules", "allocators"):
        assert tally_of(*answer[table]) == tally(bodies)
        assert [row["bytes"] for row in answer[table]] == sorted((row["bytes"] for row in answer[table]), reverse=True)


def held_by(holders):
    """In the form of the debuggee's report."""
    counts = Counter({"nothing": holders["unrooted"]})
    for group in holders["groups"]:
        counts[group["root"]["name"]] += group["count"]
    assert (counts.total(), holders["unknown"]) == (holders["count"], 0)
    return dict(+counts)


def test_totals_and_holders(front_end, growth, target):
    answer, plain = front_end.complete(target, "codeheaps -holders -methods", "codeheaps")
    check_totals(answer, logged_bodies(growth, answer))
    totals = answer["totals"]
    assert {key: totals[key] for key in plain["totals"]} == plain["totals"]
    assert totals["bytes"] + totals["overhead"] == totals["used"]

    dynamic, collectible = answer["holders"]
    assert (dynamic["kind"], dynamic["name"]) == ("dynamic", "lambda_method#")
    assert held_by(dynamic) == growth.report["dynamic"]["lambda_method#"]
    assert (collectible["kind"], collectible["name"]) == ("collectible", "Growth.dll")
    assert held_by(collectible) == growth.report["collectible"]["Growth.dll"]
    assert [group["path"][-1]["type"] for group in collectible["groups"]] == [
        "System.Reflection.LoaderAllocator",
        "System.Runtime.Loader.AssemblyLoadContext",
    ]


def test_superseded_bodies(cli, growth, target):
    (answer,) = cli.complete(target, "codeheaps -stat -methods")
    found = {int(body["start"], 16): (body["tier"], body["superseded"]) for body in answer["bodies"]}
    own = [body for body in runtime_logs.live_bodies(growth) if "] Growth.Tiers" in body.description]
    assert {part: [found[body.start] for body in own if part in body.description] for part in HISTORIES} == HISTORIES


def test_modules_and_allocators(cli, growth, target):
    (answer,) = cli.complete(target, "codeheaps -stat -methods")
    bodies = logged_bodies(growth, answer)
    for assembly in ("Growth", "System.Linq.Expressions", "System.Text.RegularExpressions"):
        logged = [body for body in bodies if re.search(rf"\[{assembly}\] [^ ]*::", body.description)]
        assert tally_of(*named(answer["modules"], f"{assembly}.dll")) == tally(logged)
    assert len(named(answer["modules"], "Growth.dll")) == 8

    (lasting,) = (row for row in answer["allocators"] if not row["collectible"])
    contexts = {row["context_name"]: row for row in answer["allocators"] if row["context"]}
    assert {name: (row["name"], row["methods"], row["unloading"]) for name, row in contexts.items()} == {
        **{f"leaked {i}": ("Growth.dll", 3, True) for i in range(5)},
        **{f"kept {i}": ("Growth.dll", 1, False) for i in range(2)},
    }
    assert {row["allocator"] for row in named(answer["modules"], "Growth.dll")} == {
        row["address"] for row in [lasting, *contexts.values()]
    }
    in_copies = [body for body in bodies if re.search(r"::(InCopy|OverWidget|OfWidget)\b", body.description)]
    scripts = [body for body in bodies if body.name == "Evaluate"]
    groups = answer["collectible_groups"]
    assert [(row["name"], row["allocators"], row["unloading"], tally_of(row)) for row in groups] == [
        ("Growth.dll", 7, 5, tally(in_copies)),
        ("Script#", 3, 0, tally(scripts)),
    ]


def test_dynamic_groups(cli, growth, target):
    (answer,) = cli.complete(target, "codeheaps -stat -methods")
    assert answer["holders"] is None
    kinds = {int(body["start"], 16): body["kind"] for body in answer["bodies"]}
    bodies = [body for body in logged_bodies(growth, answer) if kinds[body.start] == "dynamic"]
    assert tally_of(*answer["dynamic_groups"]) == tally(bodies)
    for name, holders in growth.report["dynamic"].items():
        (row,) = named(answer["dynamic_groups"], name)
        assert row["methods"] == sum(holders.values())
        assert tally_of(row) == tally(
            [body for body in bodies if re.fullmatch(name.replace("#", "[-0-9a-f]+"), body.name)]
        )


def test_holders_of_each_group(cli, growth, target):
    expected = growth.report["dynamic"] | growth.report["collectible"]
    answers = cli.complete(target, *(f"codeheaps -all -group '{name}'" for name in expected))
    assert {each["name"]: held_by(each) for answer in answers for each in answer["holders"]} == expected
    (by_part,) = cli.complete(target, "codeheaps -group lambda -limit 1")[0]["holders"]
    assert ([group["count"] for group in by_part["groups"]], by_part["group_count"]) == ([300], 2)


def test_free_blocks_are_the_holes_between_bodies(cli, growth, target):
    answer, plain = cli.complete(target, "codeheaps -stat -methods", "codeheaps")
    bodies = logged_bodies(growth, answer)
    heaps = {heap["address"]: heap for heap in plain["heaps"] if heap["kind"] == "host"}
    assert {row["address"] for row in answer["host_heaps"]} == set(heaps)
    # A block also has two headers, unwind info, room for jump stubs and padding.
    most_overhead = 400
    for row in answer["host_heaps"]:
        start, end = (int(heaps[row["address"]][key], 16) for key in ("base", "current"))
        inside = sorted((body.start, body.start + body.size) for body in bodies if start <= body.start < end)
        holes = [after[0] - before[1] for before, after in pairwise([(start, start), *inside, (end, end)])]
        assert (row["methods"], row["used"] + row["free"]) == (len(inside), end - start)
        assert max(holes) - most_overhead <= row["largest_free"] <= max(holes)
        assert sum(holes) - most_overhead * len(inside) <= row["free"] <= sum(holes)
        assert row["free_blocks"] >= sum(hole > most_overhead for hole in holes)
    assert any(row["free"] > 2 * row["largest_free"] for row in answer["host_heaps"])


def test_text(front_end, growths):
    core = growths(paths.NET10).targets["heap"]
    transcript = front_end.run(core, "codeheaps -stat -limit 1", "codeheaps -holders", "codeheaps -stat --json")
    tables, _, holders = transcript.stdout.partition("The GC heap was not searched. -holders finds")
    (answer,) = transcript.answers
    for title, key in [
        ("Tier", "tiers"),
        ("Module ", "modules"),
        ("LoaderAllocator", "allocators"),
        ("Dynamic methods", "dynamic_groups"),
        ("Host heap", "host_heaps"),
    ]:
        rows = [line.split() for line in re.search(rf" {title}.*\n((?:.+\n)+)", tables)[1].splitlines()]
        second = "committed" if key == "host_heaps" else "bytes"
        assert len(rows) == (len(answer[key]) if key == "tiers" else 2)
        assert [sum(int(row[i]) for row in rows) for i in (0, 1)] == [
            sum(row[name] for row in answer[key]) for name in ("methods", second)
        ]
    assert "What keeps the dynamic methods lambda_method# alive:\n300 of 343 are held like this one:" in holders
    assert "(static Growth.Emitted.Rules)" in holders
    assert "Found 340 held in 2 ways, and 3 without a root." in holders
    assert re.search(r'Growth.dll in "leaked \d" \(unloading\)', holders)


def test_one_heap(cli, growth):
    script = runtime_logs.body_of(growth, "[Script1] Script::Evaluate")
    (answer,) = cli.complete(growth.pid, f"codeheaps -holders {script.start:x}")
    assert (answer["totals"]["heaps"], tally_of(answer["totals"])) == (1, (1, script.size, 0, 0))
    assert [(each["name"], held_by(each)) for each in answer["holders"]] == [("Script1", {"Growth.Plugins.Scripts": 1})]
    cold = runtime_logs.body_of(growth, "Tiers::Cold(")
    assert cli.complete(growth.pid, f"codeheaps -holders {cold.start:x}")[0]["holders"] == []


def test_a_dump_that_lacks_objects(cli, growth, folder):
    (whole,) = cli.complete(growth.targets["heap"], "codeheaps -holders")
    editor = CoreEditor(growth.targets["heap"], folder / "damaged.core")
    for group in whole["holders"][0]["groups"]:
        resolver = int(group["path"][-1]["address"], 16)
        editor.drop_from(next(start for start, size, _ in editor.segments if 0 <= resolver - start < size))
    (answer,) = cli.answers(editor.path, "codeheaps -holders")
    assert (answer["complete"], answer.get("error")) == (False, None)
    for key in ("totals", "tiers", "modules", "host_heaps", "dynamic_groups"):
        assert answer[key] == whole[key]
    dynamic = answer["holders"][0]
    garbage = growth.report["dynamic"]["lambda_method#"]["nothing"]
    assert (dynamic["groups"], dynamic["unrooted"] + dynamic["unknown"]) == ([], dynamic["count"])
    assert dynamic["unrooted"] <= garbage
    assert any("dynamic methods are unknown" in warning for warning in answer["warnings"])


@pytest.mark.slow
def test_a_gc_heap_that_cannot_be_read_leaves_the_rest(cli, growth, folder):
    whole, info = cli.complete(growth.targets["heap"], "codeheaps -stat", "clrinfo")
    editor = CoreEditor(growth.dump("full"), folder / "damaged.core")
    old, new = (b"1", b"7") if growth.version.startswith("10.") else (b'"c1"', b'"c7"')
    editor.edit_descriptor(int(info["runtime"]["descriptor"], 16), b'"Thread":' + old, b'"Thread":' + new)
    (answer,) = cli.answers(editor.path, "codeheaps -holders")
    assert "the holders are unknown" in answer["warnings"][0]
    assert answer == whole | {"complete": False, "warnings": answer["warnings"]}


@pytest.mark.slow
def test_edited_code_is_superseded(cli, major, folder):
    with Debuggee(major, folder, DOTNET_MODIFIABLE_ASSEMBLIES="debug") as app:
        method = app.method("debug")["method_desc"]
        assert app.ask("edit=12345") == "edited 12345"
        app.settle()
        (answer,) = cli.complete(app.pid, "codeheaps -stat -methods")
        own = {int(body["start"], 16): body for body in answer["bodies"] if body["method_desc"] == hex(method)}
        in_order = [own[body.start]["superseded"] for body in runtime_logs.live_bodies(app) if body.start in own]
        assert in_order == [True, False]


def test_wrong_usage(cli, growths):
    core = growths(paths.NET10).targets["heap"]
    for line, code, message in [
        ("codeheaps -limit 3", "usage", "Add -stat"),
        ("codeheaps -stat -limit many", "usage", "'many' is not a count"),
        ("codeheaps -group Absent", "not_found", "'codeheaps -stat -all' lists them"),
    ]:
        error = cli.answers(core, line)[0]["error"]
        assert (error["code"], message in error["message"]) == (code, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["DOTNET_TieredCompilation=0", "DOTNET_ReadyToRun=0", "DOTNET_TieredPGO=0", "DOTNET_gcServer=1"]
)
def test_other_settings(cli, major, setting, folder):
    with Debuggee(major, folder, GROWTH, **dict([setting.split("=")])) as growth:
        growth.settle()
        (answer,) = cli.complete(growth.pid, "codeheaps -holders -methods")
        check_totals(answer, logged_bodies(growth, answer))
        assert held_by(answer["holders"][0]) == growth.report["dynamic"]["lambda_method#"]
