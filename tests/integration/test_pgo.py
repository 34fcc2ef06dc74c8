"""dumppgo on real processes, held to the runtime's own file, the JIT's listings and what the debuggee does."""

import re
import struct
import subprocess

import pytest
from harness import paths
from harness.profiles import COUNT_ALL, Exiting, Profiled, ProfileEditor, line_of, listings, methods_of, shares
from harness.sharing import on_demand

slow = pytest.mark.slow
PGO_MENDER = paths.ROOT / "tests/debuggees/Pgo/open_for_reading.c"


@pytest.fixture(scope="module")
def all_counted(tmp_path_factory):

    def make(folder, version):
        process = Profiled(version, folder, **COUNT_ALL)
        process.core = process.dump("heap")
        return process

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture
def counted(all_counted, version):
    return all_counted(version)


@pytest.fixture
def counted10(all_counted):
    return all_counted(paths.NET10)


WHOLE_FRAMEWORK = COUNT_ALL | {"DOTNET_ReadyToRun": "0"}
OTHER_PROBES = {"DOTNET_JitEdgeProfiling": "0", "DOTNET_JitCollect64BitCounts": "1", "DOTNET_JitVTableProfiling": "1"}


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        pytest.param(WHOLE_FRAMEWORK, 1000, id="everything"),
        pytest.param({"PGO_PAUSES": "3"}, 10, id="defaults", marks=slow),
        pytest.param(WHOLE_FRAMEWORK | OTHER_PROBES, 1000, id="other-probes", marks=slow),
    ],
)
def test_a_written_profile_is_the_runtimes_own_byte_for_byte(cli, version, folder, settings, least):
    with Exiting(version, folder, **settings) as process:
        cli.complete(process.pid, f"dumppgo -write {folder}/live.pgo")
        (written,) = cli.complete(process.dump("heap"), f"dumppgo -write {folder}/dump.pgo")
        own = process.own_profile()
    assert written["written"] == own.count(b"\n@@@ ") >= least
    assert (folder / "live.pgo").read_bytes().split(b"\n") == own.split(b"\n")
    assert (folder / "dump.pgo").read_bytes().split(b"\n") == own.split(b"\n")
    assert cli("dumppgo", "-read", folder / "dump.pgo", "-write", folder / "again.pgo").status == 0
    assert (folder / "again.pgo").read_bytes().split(b"\n") == own.split(b"\n")


@slow
def test_runtime_async_methods_are_named_as_the_runtime_does(cli, folder):
    app = paths.DEBUGGEES / "tasks-runtime-async/Tasks.dll"
    with Exiting(paths.NET11, folder, app=app, **WHOLE_FRAMEWORK) as process:
        cli.complete(process.pid, f"dumppgo -write {folder}/live.pgo")
        own = process.own_profile()
    # Its timers go on, and with them its counts.
    expected, ours = (set(re.findall(rb"@@@.*\n.*\n.*", each)) for each in [own, (folder / "live.pgo").read_bytes()])
    assert len(expected) > 1000
    assert expected - ours == set()


def test_a_written_profile_steers_a_new_process(cli, counted, folder):
    cli.complete(counted.core, f"dumppgo -write {folder}/one.pgo")
    assert cli("dumppgo", "-read", folder / "one.pgo", folder / "one.pgo", "-write", folder / "two.pgo").status == 0

    mended = {}
    if counted.version == "11.0.0":
        mended["LD_PRELOAD"] = str(folder / "mend.so")
        compiler = "musl-gcc" if paths.LIBC == "musl" else "cc"
        subprocess.run([compiler, "-shared", "-fPIC", "-o", mended["LD_PRELOAD"], PGO_MENDER], check=True)

    def compiled(name, **settings):
        settings |= {"DOTNET_JitDisasm": "Dominated Branches", "DOTNET_JitStdOutFile": str(folder / f"{name}.asm")}
        settings |= {"DOTNET_TieredCompilation": "0", "DOTNET_TieredPGO": "0"}
        with Profiled(counted.version, folder, DOTNET_PGODataPath=str(folder / f"{name}.pgo"), **settings) as process:
            process.send("")
            process.process.wait()
        code = dict(listings(folder / f"{name}.asm"))
        guards = {
            each for each, table in process.report["types"].items() if f"0x{table:X}" in code["Pgo.Work:Dominated"]
        }
        return guards, re.findall(r"with \w+ PGO: fgCalledCount is (\d+)", code["Pgo.Work:Branches"])

    unguarded, calls = compiled("none")
    assert not unguarded
    assert "4000" not in calls
    assert compiled("one", DOTNET_ReadPGOData="1", **mended) == ({"Pgo.Circle"}, ["4000"])
    assert compiled("two", DOTNET_ReadPGOData="1", **mended) == ({"Pgo.Circle"}, ["8000"])
    if mended:
        # The fault of which dumppgo warns.
        assert compiled("two", DOTNET_ReadPGOData="1") == (unguarded, calls)
        assert (folder / "two.pgo").read_bytes() == b""


# How often each line runs in the debuggee's 4000 rounds. The JIT counts no throw, and misses the 4 that pass a line.
RUNS = {
    "Branches": {
        "quarter": 1000,
        "rest": 3000,
        "tenth of a loop": 800,
        "fifth": 800,
        "two fifths": 1600,
        "early": 800,
        "never": None,
        "end": 3200,
    },
    "Guarded": {"eighth in try": 500, "thrown": None, "half in finally": 2000, "after finally": 4000},
    "Filtered": {"filtered": 2, "after filter": 4000},
}


def check_line_counts(method, name):
    assert (method["source"], method["calls"], method["derived"]) == ("dynamic", 4000, True)
    assert {block["file"].split("/")[-1] for block in method["blocks"]} == {"Work.cs"}
    for comment, runs in RUNS[name].items():
        (block,) = (each for each in method["blocks"] if each["line"] == line_of(comment))
        assert block["count"] == runs, comment
        entering = [edge["count"] for edge in method["edges"] if edge["to"] == block["il_offset"]]
        assert runs is None or not entering or sum(entering) == runs, comment


@pytest.mark.parametrize("kind", ["live", "dump"])
def test_counts_and_shares_are_what_the_debuggee_did(cli, counted, kind):
    names = [f"Pgo.Work.{name}" for name in [*RUNS, "Few", "Dominated", "Unloadable"]]
    target = counted.pid if kind == "live" else counted.core
    *flows, (few,), (dominated,), (unloadable,), compared = methods_of(
        cli, target, *names, "System.MemoryExtensions.SequenceEqual"
    )
    for name, (method,) in zip(RUNS, flows, strict=True):
        check_line_counts(method, name)
    assert [(site["kind"], site["line"], site["count"], shares(site)) for site in few["sites"]] == [
        ("virtual", line_of("few virtual"), 20, {"Pgo.Circle": 50, "Pgo.Square": 30, "Pgo.Triangle": 20}),
        ("interface", line_of("few interface"), 20, {"Pgo.Square": 95, "Pgo.Circle": 5}),
        ("delegate", line_of("few delegate"), 20, {"Pgo.Square.Corners()": 75, "Pgo.Circle.Area()": 25}),
        ("cast", line_of("few cast"), 20, {"System.String": 60, "Pgo.Circle": 40}),
    ]
    (site,) = dominated["sites"]
    assert (site["count"], site["count_is_minimum"], site["samples"]) == (32, True, 32)
    assert int(site["likely"][0]["address"], 16) == counted.report["types"]["Pgo.Circle"]
    assert shares(unloadable["sites"][0]) == {None: 100}
    (of_tags,) = (each for each in compared if "[[Pgo.Tag, Pgo]]" in each["method"])
    assert [shares(site) for site in of_tags["sites"] if site["kind"] == "value"] == [{24: 75, 0: 25}]


def rows_of(method):
    blocks = {each["il_offset"]: each for each in method["blocks"]}
    return blocks | {(each["from"], each["to"]): each for each in method["edges"]}


def test_counts_that_exceptions_upset_are_marked(cli, counted):
    names = ["Catches", "Unwinds", "MostlyFails", "CatchesNothing"]
    (catches,), (unwinds,), (fails,), (calm,) = methods_of(cli, counted.core, *(f"Pgo.Upsets.{each}" for each in names))
    # Of 100 calls, 10 call the method that throws at 0x08, and 50 are even.
    truth = {0: 100, 2: 100, 0x08: 10, 0x0D: 90, 0x13: 10, 0x1A: 100, 0x1F: 50, 0x23: 100}
    truth |= {(0, 2): 100, (2, 0x08): 10, (2, 0x0D): 90, (0x08, 0x0D): 0, (0x0D, 0x1A): 90, (0x13, 0x1A): 10}
    truth |= {(0x1A, 0x1F): 50, (0x1A, 0x23): 50, (0x1F, 0x23): 50}
    rows = rows_of(catches)
    assert (catches["calls"], rows.keys()) == (100, truth.keys())
    assert {key for key, row in rows.items() if row["count"] != truth[key] and not row["doubtful"]} == set()
    assert not any(rows[key]["doubtful"] for key in [0x08, 0x13, 0x1A, 0x1F, 0x23, (0x1A, 0x23)])
    assert [rows[key]["measured"] for key in [0, 0x23]] == [False, True]
    assert [each["blocks"][0]["doubtful"] for each in [unwinds, fails]] == [True, True]
    assert (calm["blocks"][0]["count"], [key for key, row in rows_of(calm).items() if row["doubtful"]]) == (100, [])


def test_calls_that_went_on_in_osr_code_are_not_taken_for_none(cli, counted):
    (once,), (often,) = methods_of(cli, counted.core, "Pgo.Upsets.LoopsOnce", "Pgo.Upsets.LoopsOften")
    assert (once["calls"], once["blocks"][0]["count"]) in [(None, None), (None, 1)]
    assert (often["calls"], often["calls_is_minimum"]) == (99, True)


@slow
def test_block_counters_give_the_same_counts(cli, major, folder):
    with Profiled(major, folder, **COUNT_ALL, **OTHER_PROBES) as process:
        ((method,),) = methods_of(cli, process.pid, "Pgo.Work.Branches")
    counts = {block["line"]: block["count"] for block in method["blocks"] if block["measured"]}
    assert {name: counts[line_of(name)] for name in RUNS["Branches"]} == RUNS["Branches"] | {"never": 0}
    assert method["calls"] == 4000


@slow
def test_derived_counts_are_those_of_block_counters(cli, major, folder):
    """One run counts the fewest edges, and the other every block."""

    def blocks(**settings):
        with Profiled(major, folder, **WHOLE_FRAMEWORK, **settings) as process:
            (methods,) = methods_of(cli, process.pid, "-details")
        # This much of the framework does the same in every run.
        same = [each for each in methods if each["method"].startswith("System.Text.Json")]
        assert not any(each["stale"] for each in methods)
        return {(each["method"], block["il_offset"]): block["count"] for each in same for block in each["blocks"]}

    derived, measured = blocks(), blocks(DOTNET_JitEdgeProfiling="0")
    both = [key for key, count in derived.items() if count is not None and measured.get(key) is not None]
    assert len(both) > 1500
    assert {key: (derived[key], measured[key]) for key in both if derived[key] != measured[key]} == {}


def test_rankings(cli, counted):
    listing, sites, short = cli.complete(counted.core, "dumppgo", "dumppgo -polymorphic", "dumppgo -limit 2")
    order = [(each["source"] == "static", -each["count"]) for each in listing["methods"]]
    assert order == sorted(order)
    assert [each["method"] for each in listing["methods"] if each["method"].startswith("Pgo.W")][:2] == [
        "Pgo.Work.Branches(Int32)",
        "Pgo.Work.Guarded(Int32)",
    ]
    assert [each["source"] for each in short["methods"]] == ["dynamic", "dynamic", "static", "static"]
    assert short["totals"] == listing["totals"]
    assert sum(listing["totals"].values()) == len(order)
    own = [
        (each["method"].split("(")[0], each["kind"]) for each in sites["sites"] if each["method"].startswith("Pgo.W")
    ]
    assert (own[0], sites["sites"][0]["count"]) == (("Pgo.Work.Hotter", "virtual"), 4000)
    assert sorted(own[1:3]) == [("Pgo.Work.Exotic", "virtual"), ("Pgo.Work.Mixed", "virtual")]
    assert own[3:] == [("Pgo.Work.Few", "virtual"), ("Pgo.Work.Few", "cast"), ("Pgo.Work.Unloadable", "virtual")]


def test_ways_to_name_a_method(cli, counted):
    handles = counted.report["methods"]
    code = cli.complete(counted.core, "name2ee Pgo.Work.Mixed")[0]["results"][0]["code"]
    words = ["Pgo.dll!Pgo.Work.Mixed", f"{handles['Mixed']:x}", f"{code}+4", "-method Pgo.Work.Mixed"]
    *same, overloads, generic = methods_of(cli, counted.core, *words, "Pgo.Work.Overloaded", "Pgo.Work.Generic")
    assert [[int(each["method_desc"], 16) for each in found] for found in same] == [[handles["Mixed"]]] * 4
    assert len({each["token"] for each in overloads}) == 2
    assert [re.findall(r"\[\[([^,]*)", each["method"]) for each in generic] == [["System.Int32"], ["System.__Canon"]]
    one, definition = cli.answers(
        counted.core, f"dumppgo {generic[1]['method_desc']}", f"dumppgo {handles['Generic']:x}"
    )
    assert (one["methods"], one["warnings"]) == (generic[1:], [])
    assert definition["methods"] == generic
    assert "that very instantiation has no profile" in definition["warnings"][0]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("Pgo.Work.NeverCalled", 1, "Pgo.Work.NeverCalled has no profile"),
        ("Pgo.Work.Mixed -source static", 1, "has no static profile"),
        ("Pgo.Work.Absent", 1, "no method named Pgo.Work.Absent"),
        ("Other!Pgo.Work.Mixed", 1, "no method named Other!Pgo.Work.Mixed"),
        ("Mixed", 2, "METHOD is Namespace.Type.Method or an address"),
        ("1000", 1, "0x1000 is neither a MethodDesc"),
    ],
)
def test_methods_without_a_profile(cli, counted10, words, status, cause):
    transcript = cli(counted10.core, "dumppgo", *words.split())
    assert (transcript.status, transcript.stdout) == (status, "")
    assert cause in transcript.stderr


def test_text(cli, counted10):
    commands = [
        "dumppgo -limit 6",
        "dumppgo Pgo.Upsets.Catches",
        "dumppgo Pgo.Upsets.CatchesNothing",
        "dumppgo Pgo.Work.Few",
        "dumppgo Pgo.Work.Branches",
        "dumppgo -polymorphic -limit 1",
    ]
    text = cli.run(counted10.core, *commands).stdout
    for pattern in [
        r"^ +MethodDesc +Count +Calls Sites Source  Method\n(.*\n)*"
        r"\w{16} +17400 +4000 +0 dynamic Pgo.Work.Branches\(Int32\)$",
        rf"^  IL_0007 interface, count 20, samples 20 \[.*Work.cs @ {line_of('few interface')}\]\n"
        r"    callvirt int32 Pgo.IShape::Area\(\)\n +95.0%  Pgo.Square\n +5.0%  Pgo.Circle$",
        r"^Profile: +dynamic\nCount: +17400\nCalls: +4000\nBlocks \(~ is worked out from other counts\):$",
        r"^  IL_0000 +~90\? \[.*\n(.*\n)*  IL_0008 -> IL_000d +10\? \[",
        r"^\w{16} +\d+ +99\+ +0 dynamic Pgo.Upsets.LoopsOften",
        r"^\w{16} +\d+ +- +0 dynamic Pgo.Upsets.LoopsOnce",
        r"^  IL_\w+ virtual, count ~100, samples 32 ",
        rf"^  IL_0000 -> IL_0005 +~1000 \[.*Work.cs @ {line_of('quarter')}\]$",
        r"^Pgo.Work.Hotter\(Pgo.Shape, Int32\) \(dynamic\)$",
        r" \(static, from System.Private.CoreLib.dll\)$",
    ]:
        assert re.search(pattern, text, re.MULTILINE), pattern


@pytest.mark.parametrize("kind", ["dump", pytest.param("live", marks=slow)])
def test_the_debuggers_agree_with_the_cli(cli, debugger, counted10, folder, kind):
    target = counted10.pid if kind == "live" else counted10.core
    commands = ["dumppgo -limit 5", "dumppgo Pgo.Work.Few", "dumppgo -polymorphic -limit 5"]
    commands += [f"dumppgo -write {folder}/a.pgo", f"dumppgo -read {folder}/a.pgo -details"]
    assert debugger.complete(target, *commands) == cli.complete(target, *commands)


def test_other_managers(cli, counted, folder):
    """These runtimes instrument neither collectible code nor dynamic methods, so the dump is given such managers."""
    core = ProfileEditor(cli, counted, folder)
    spare = core.header_of(counted.method("Exotic")) + 96
    core.write(spare, bytes(64))
    core.set_pointer(core.headers[core.headers.index(spare - 96) - 1], core.pointer(spare - 96))
    core.headers.remove(spare - 96)
    (overloads,) = methods_of(cli, counted.core, "Pgo.Work.Overloaded")
    moved = next(each for each in overloads if each["method"].endswith("(Int32)"))
    core.give_own_manager(core.header_of(int(moved["method_desc"], 16)), counted.method("collectible"), spare)
    core.give_own_manager(core.header_of(counted.method("Few")), counted.method("emitted"), spare + 32)
    (collectible,), (emitted,), listing = methods_of(
        cli, core.path, f"{counted.method('collectible'):x}", "DynamicClass.Emitted", "-source dynamic"
    )
    assert collectible["module_address"] != moved["module_address"]
    assert collectible["blocks"] == moved["blocks"]
    assert (int(emitted["method_desc"], 16), emitted["token"]) == (counted.method("emitted"), None)
    assert shares(emitted["sites"][1]) == {"Pgo.Square": 95, "Pgo.Circle": 5}
    assert len(listing) == len(core.headers) + 2
    cli.complete(core.path, f"dumppgo -write {folder}/all.pgo")
    assert (
        "MethodName: dynamicClass.Emitted\nSignature: int32  (class System.Object)\n"
        in (folder / "all.pgo").read_text()
    )


def move_manager(core):
    core.set_pointer(core.slot, 0)
    core.set_pointer(core.slot - 8, core.manager)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(move_manager, id="moved"),
        pytest.param(lambda core: core.set_pointer(core.slot, core.headers[0]), id="no-manager"),
        pytest.param(lambda core: core.set_pointer(core.manager + 16, core.manager), id="cycle", marks=slow),
        pytest.param(lambda core: core.set_pointer(core.manager + 24, core.manager), id="no-header", marks=slow),
    ],
)
def test_a_profile_that_cannot_be_verified_is_refused(cli, counted10, folder, damage):
    core = ProfileEditor(cli, counted10, folder)
    damage(core)
    (folder / "old.pgo").write_text("old")
    for words in [[], ["-write", folder / "old.pgo"]]:
        transcript = cli(core.path, "dumppgo", *words)
        assert (transcript.status, transcript.stdout) == (1, "")
        assert "the dynamic-pgo feature is off" in transcript.stderr
    assert (folder / "old.pgo").read_text() == "old"
    assert len(methods_of(cli, core.path, "-source static -limit 3")[0]) == 3


def test_damage_to_one_profile_spares_the_others(cli, counted10, folder):
    core = ProfileEditor(cli, counted10, folder)
    broken = core.header_of(counted10.method("Branches"))
    core.write(broken + 32, b"\xff")
    core.set_pointer(core.headers[-1], core.headers[1])
    dominated = core.header_of(counted10.method("Dominated"))
    core.set_pointer(dominated + 32 + struct.unpack("<I", core.read(dominated + 28, 4))[0] + 8, 0x5000)
    transcript = cli(core.path, "dumppgo", "-source", "dynamic", "--json")
    (answer,) = transcript.answers
    assert (transcript.status, answer["totals"]["dynamic"]) == (3, len(core.headers) - 1)
    for part in [
        "a list of methods' profiles",
        f"cannot read the profile at {broken:#x}",
        "cannot name the type at 0x5000",
    ]:
        assert any(part in warning for warning in answer["warnings"]), part


@slow
def test_a_runtime_without_any_manager(cli, major, folder):
    with Profiled(major, folder, DOTNET_ReadyToRun="0", DOTNET_TieredPGO="0") as process:
        transcript = cli.run(process.pid, "dumppgo")
    assert transcript.status == 0
    assert (
        "Methods with a dynamic profile: 0\nMethods with a static profile: 0\nNothing has been hot" in transcript.stdout
    )
