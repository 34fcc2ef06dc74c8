"""clrmaps and clraddr, against /proc, the debuggee's report on itself, the jitdump and dotnet-dump."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import paths, runtime_logs, sos
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.heaps import FLAVOURS
from harness.scenes import wait_until_asleep
from harness.sharing import on_demand

MEGABYTE = 1 << 20
slow = pytest.mark.slow

# Each reported place, with the kind and the generation or name of its region.
REGIONS = {
    "small block": ("malloc-arena", "main arena"),
    "thread's block": ("malloc-arena", "thread arena"),
    "large block": ("malloc-arena", "large block"),
    "aligned block": ("malloc-arena", "large block"),
    "mmap": ("other", None),
    "library as data": ("other", "libclrjit.so"),
    "function": ("native-image", "libc.so.6"),
    "variable": ("native-image", "libc.so.6"),
    "method table": ("loader-heap", "HighFrequencyHeap"),
    "collectible method table": ("loader-heap", "HighFrequencyHeap"),
    "method desc": ("loader-heap", "HighFrequencyHeap"),
    "stub": ("stubs", "FixupPrecodeHeap"),
    "local": ("thread-stack", None),
    "handle": ("handle-table", None),
    **{name: ("gc-heap", name) for name in ("gen0", "gen2", "large", "pinned", "frozen")},
}


class Memory(Debuggee):
    def __init__(self, version, folder, **settings):
        # Without tiering, nothing changes its memory while it waits.
        super().__init__(
            version, folder, paths.DEBUGGEES / "memory/Memory.dll", DOTNET_TieredCompilation="0", **settings
        )
        self.places = self.report["places"]
        self.mapped_by_malloc = int(self.ask("malloc"))
        wait_until_asleep(self.pid)
        self.targets = {"live": self.pid}

    @property
    def os_ids(self):
        return sorted(int(task.name) for task in Path(f"/proc/{self.pid}/task").iterdir())

    def target(self, kind):
        if kind not in self.targets:
            self.targets[kind] = self.dump(kind)
        return self.targets[kind]


@pytest.fixture(scope="module")
def memories(tmp_path_factory):

    def make(folder, version):
        return Memory(version, folder)

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture
def memory(memories, version):
    return memories(version)


@dataclass
class Mapping:
    start: int
    end: int
    permissions: str
    offset: int
    path: str
    resident: int


def kernel_mappings(pid):
    pattern = r"^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ *(.*)\n(?:.*\n)*?Rss: +(\d+) kB"
    found = re.findall(pattern, Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    return [
        Mapping(int(a, 16), int(b, 16), mode, int(at, 16), path, int(kb) << 10) for a, b, mode, at, path, kb in found
    ]


def bounds(region):
    return int(region["start"], 16), int(region["end"], 16)


def region_at(answer, address):
    (region,) = (each for each in answer["regions"] if bounds(each)[0] <= address < bounds(each)[1])
    return region


def joined(ranges):
    result = []
    for start, end in ranges:
        result.append((result.pop()[0] if result and result[-1][1] == start else start, end))
    return result


def check_places(answer, memory, expected=REGIONS):
    assert all(a < b <= c for (a, b), (c, _) in itertools.pairwise(map(bounds, answer["regions"])))
    found = {}
    for label in expected:
        region = region_at(answer, memory.places[label])
        found[label] = region["kind"], region["generation"] or (region["name"] and Path(region["name"]).name)
    assert found == expected
    assert region_at(answer, memory.places["local"])["os_id"] == memory.places["thread"]
    stacks = sorted(each["os_id"] for each in answer["regions"] if each["kind"] == "thread-stack")
    assert stacks == memory.os_ids


def check_sums(answer, pid):
    mappings = kernel_mappings(pid)
    assert joined(map(bounds, answer["regions"])) == joined((each.start, each.end) for each in mappings)
    size = re.search(r"VmSize:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    expected = {
        "reserved": int(size) << 10,
        "committed": sum(m.end - m.start for m in mappings if m.permissions[:3] != "---" and m.path != "[vsyscall]"),
        "resident": sum(each.resident for each in mappings),
    }
    for key, value in expected.items():
        assert answer["total"][key] + answer["second_views"][key] == value
        assert sum(each[key] for each in answer["regions"]) == answer["total"][key]
        assert sum(each[key] for each in answer["summary"]) == answer["total"][key]


def check_addresses(front_end, target, memory):
    places = memory.places
    order = {"kind": "object", "start": hex(places["gen2"]), "type": "Memory.Order", "mt": hex(places["method table"])}
    park = "Memory.Program.Park(System.Threading.ManualResetEventSlim)"
    expected = {
        places["gen2"]: order | {"field": None, "offset": 0},
        places["gen2"] - 4: {"kind": "object-header", "object": hex(places["gen2"])},
        places["gen2"] + 8: order | {"field": ".Note"},
        places[".Total"] + 7: order | {"field": ".Total"},
        places[".Place.Y"]: order | {"field": ".Place.Y", "offset": places[".Place.Y"] - places["gen2"]},
        places[".Place.Y"] + 2: order | {"field": ".Place"},
        places["[7].X"]: {"type": "Memory.Point[]", "field": "[7].X"},
        places["[2]"]: {"type": "System.String", "field": "[2]"},
        places["large"] + 16 + 70000: {"type": "System.Byte[]", "field": "[70000]"},
        places["handle"]: {"kind": "handle", "handle_kind": "Strong", "object": hex(places["gen2"])},
        places["method table"]: {"kind": "method-table", "type": "Memory.Order"},
        places["method table"] + 8: {"kind": "region"},
        places["collectible method table"]: {"kind": "method-table", "type": "Passing"},
        places["method desc"]: {"kind": "method-desc", "method": park},
        places["stub"]: {"kind": "stub", "stub": "fixup-precode", "method": park},
        places["function"] + 1: {"kind": "native-symbol", "symbol": "getpid", "offset": 1, "module": "libc.so.6"},
        places["variable"] + 2: {"kind": "native-symbol", "symbol": "optind", "offset": 2},
        places["large block"]: {"kind": "region"},
        places["local"] - MEGABYTE // 2: {"kind": "region"},
        0: {"kind": "unmapped", "region": None},
        (1 << 64) - 1: {"kind": "unmapped"},
        places["local"]: {"kind": "stack-frame", "os_id": places["thread"]},
    }
    maps, answer = front_end.complete(target, "clrmaps", "clraddr " + " ".join(map(hex, expected)))
    for (address, wanted), result in zip(expected.items(), answer["results"], strict=True):
        assert {key: result.get(key) for key in wanted} == wanted
        assert not result["region"] or result["region"].items() <= region_at(maps, address).items()
    assert answer["results"][-1]["frame"]["method"] == park
    check_places(maps, memory)
    return maps


def test_the_regions_add_up_to_the_process(cli, memory):
    (answer,) = cli.complete(memory.pid, "clrmaps")
    check_sums(answer, memory.pid)
    blocks = [each for each in answer["regions"] if each["name"] == "large block"]
    assert sum(each["reserved"] for each in blocks) == memory.mapped_by_malloc
    # Where the kernel uses huge pages, a write brings in 2 MB.
    assert 3 * MEGABYTE < region_at(answer, memory.places["large block"])["resident"] <= 6 * MEGABYTE
    assert region_at(answer, memory.places["mmap"])["resident"] < MEGABYTE
    for each in kernel_mappings(memory.pid):
        region = region_at(answer, each.start)
        if each.path in ("[heap]", "[stack]"):
            assert (bounds(region), region["resident"]) == ((each.start, each.end), each.resident)
            assert region["kind"] == {"[heap]": "malloc-arena", "[stack]": "thread-stack"}[each.path]
        elif each.path.endswith(".dll") or (".so" in each.path and each.start != memory.places["library as data"]):
            assert region["kind"] == ("managed-image" if each.path.endswith(".dll") else "native-image"), each


def test_memory_that_is_mapped_twice_is_counted_once(cli, memory):
    (answer,) = cli.complete(memory.pid, "clrmaps")
    code = [each for each in kernel_mappings(memory.pid) if "doublemapper" in each.path]
    offsets = {page: each.offset + page - each.start for each in code for page in range(each.start, each.end, 4096)}
    assert answer["second_views"]["reserved"] == 4096 * (len(offsets) - len(set(offsets.values()))) > 0
    for view in (each for each in answer["regions"] if each["view_of"]):
        assert offsets[int(view["start"], 16)] == offsets[int(view["view_of"], 16)]
        assert (view["reserved"], view["kind"]) == (0, region_at(answer, int(view["view_of"], 16))["kind"])


@pytest.mark.parametrize("kind", ["live", "heap", pytest.param("full", marks=slow)])
def test_each_reported_place_is_named(cli, memory, kind):
    maps = check_addresses(cli, memory.target(kind), memory)
    assert (maps["total"]["resident"] is None) == (kind != "live")


@slow
@pytest.mark.parametrize("kind", ["live", "heap"])
def test_debuggers_name_the_same(debugger, memories, major, kind):
    memory = memories(major)
    check_addresses(debugger, memory.target(kind), memory)
    if kind == "live":
        check_sums(debugger.complete(memory.pid, "clrmaps")[0], memory.pid)


@slow
@pytest.mark.parametrize("kind", ["heap", "full"])
def test_a_dump_has_the_regions_of_its_process(cli, memory, kind):
    def known(target):
        regions = cli.complete(target, "clrmaps")[0]["regions"]
        keys = ("start", "end", "committed", "kind", "generation", "name")
        return {tuple(each[key] for key in keys) for each in regions if each["kind"] != "other" and not each["view_of"]}

    live, dumped = known(memory.pid), known(memory.target(kind))
    assert dumped <= live
    # Without glibc's variables, a block amid unknown memory cannot be told.
    assert {each[-1] for each in live - dumped} <= ({"large block"} if kind == "heap" else set())


@slow
def test_a_gcore(cli, gdb, memory, folder):
    gdb.launched(memory.pid, [f"gcore {folder}/gcore"])
    check_places(cli.complete(folder / "gcore", "clrmaps")[0], memory)


@slow
def test_a_mini_dump_says_what_it_lacks(cli, memory):
    (answer,) = cli.answers(memory.target("mini"), "clrmaps")
    assert not answer["complete"]
    cause, *gaps = answer["warnings"]
    assert cause.startswith("this is a mini or triage dump")
    assert {"may be classed as other" in warning for warning in gaps} == {True}
    assert region_at(answer, memory.places["local"])["kind"] == "thread-stack"


@slow
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_gc_has_committed_what_it_says(cli, major, folder, flavour):
    with Memory(major, folder, **FLAVOURS[flavour]) as memory:
        (answer,) = cli.complete(memory.pid, "clrmaps")
        check_places(answer, memory)
        check_sums(answer, memory.pid)
        reported = int(memory.ask("burst"))
        rows = cli.complete(memory.pid, "clrmaps -summary")[0]["summary"]
    committed = {row["generation"]: row["committed"] for row in rows if row["kind"] == "gc-heap"}
    # Where the collection gave all of gen0 back, making the report can commit the first step of it again.
    step = 1 << 16 if flavour in ("server", "dynamic") else 0
    assert sum(committed.values()) - committed["frozen"] - reported in (0, step)
    assert flavour != "workstation" or committed["free"] > 10 * MEGABYTE


@slow
@pytest.mark.parametrize("settings", [{"DOTNET_EnableWriteXorExecute": "0"}, {"MALLOC_ARENA_MAX": "1"}], ids=str)
def test_other_settings(cli, major, folder, settings):
    with Memory(major, folder, **settings) as memory:
        (answer,) = cli.complete(memory.pid, "clrmaps")
        has_one_arena = "MALLOC_ARENA_MAX" in settings
        check_places(answer, memory, REGIONS | ({"thread's block": REGIONS["small block"]} if has_one_arena else {}))
        check_sums(answer, memory.pid)
        assert bool(answer["second_views"]["reserved"]) == has_one_arena


@slow
def test_what_only_looks_like_a_block_of_malloc_is_other(cli, folder):
    with Memory(paths.NET10, folder) as memory:
        memory.ask("look-alike")
        (live,) = cli.answers(memory.pid, "clrmaps")
        (dumped,) = cli.complete(memory.dump("heap"), "clrmaps")
    assert "more looks like its large blocks than it has counted" in live["warnings"][0]
    assert [region_at(each, memory.places["mmap"])["kind"] for each in (live, dumped)] == ["other", "other"]


@slow
def test_heaps_are_those_of_dotnet_dump(cli, memory):
    core = memory.target("full")
    (answer,) = cli.complete(core, "clrmaps")
    gc, loader = sos.analyze(core, ["eeheap -gc", "eeheap -loader"])
    titles = {"Large": "large", "Pinned": "pinned", "NonGC": "frozen"} | {
        f"generation {n}": f"gen{n}" for n in range(3)
    }
    seen = set()
    for line in gc.splitlines():
        if title := re.match("|".join(titles), line):
            generation = titles[title[0]]
        elif row := re.match(r" *\w{12,16} +(\w{12,16}) +\w{12,16} +(\w{12,16}) ", line):
            region = region_at(answer, int(row[1], 16))
            assert (region["generation"], bounds(region)[0] + region["committed"]) == (generation, int(row[2], 16))
            seen.add(generation)
    assert len(seen) == 6
    blocks, name = 0, None
    for line in loader.splitlines():
        name = match[1] if (match := re.match(r"(\w+Heap):", line)) else name
        for start, size in re.findall(r"(\w{12,16})\((\w+)[:)]", line):
            region = region_at(answer, int(start, 16))
            kind = (
                "code-heap"
                if "Code" in name
                else "stubs"
                if re.search("Stub|Precode|Exec|Helper", name)
                else "loader-heap"
            )
            assert region["kind"] == kind, line
            assert int(start, 16) + int(size, 16) <= bounds(region)[1]
            blocks += 1
    assert blocks > 20


@slow
def test_each_method_of_the_jitdump_is_in_a_code_heap(cli, zoo):
    bodies = [body for body in runtime_logs.live_bodies(zoo) if not body.may_be_collected]
    assert len(bodies) > 50
    (answer,) = cli.complete(zoo.pid, "clraddr " + " ".join(hex(body.probes[-1]) for body in bodies))
    for body, result in zip(bodies, answer["results"], strict=True):
        assert (result["kind"], result["region"]["kind"], result["tier"]) == ("method", "code-heap", body.tier)
        assert (int(result["start"], 16), result["offset"]) == (body.start, body.size - 1)
        assert body.name in result["method"]


@slow
def test_precompiled_methods_are_in_their_image(cli, zoo):
    starts = [hex(body.start) for body in runtime_logs.precompiled_bodies(zoo)]
    assert len(starts) > 1000
    (answer,) = cli.complete(zoo.pid, "clraddr " + " ".join(starts))
    found = [(each["kind"], each["start"], each["region"]["kind"]) for each in answer["results"]]
    assert found == [("method", start, "managed-image") for start in starts]


def test_text_filters_and_bad_input(cli, memories):
    memory = memories(paths.NET10)
    everything, large, summary = cli.complete(
        memory.pid, "clrmaps", "clrmaps -kind LOH", "clrmaps -summary -kind stubs"
    )
    assert large["regions"] == [each for each in everything["regions"] if each["generation"] == "large"] != []
    assert "regions" not in summary
    assert summary["summary"] == [each for each in everything["summary"] if each["kind"] == "stubs"] != []
    text = cli.run(memory.pid, "clrmaps", f"clraddr {memory.places['.Total']:x}").stdout
    assert re.search(r"^\w{16} \w{16} +\d+ +\d+ +\d+ malloc-arena +main arena$", text, re.MULTILINE)
    assert re.search(rf"^Total +\d+ +{everything['total']['reserved']} ", text, re.MULTILINE)
    assert sos.labelled(text)["Field"] == ".Total"
    for command, cause in (("clrmaps -kind heap", "no kind of region. They are gc-heap, "), ("clraddr xyz", "xyz")):
        refused = cli.run(memory.pid, command)
        assert (refused.status, cause in refused.stderr) == (2, True)


@slow
def test_a_damaged_card_table_claims_nothing(cli, memory, folder):
    (sound,) = cli.complete(memory.target("heap"), "clrmaps -kind gc-bookkeeping")
    core = CoreEditor(memory.target("heap"), folder / "damaged.core")
    core.write(bounds(sound["regions"][0])[0], b"\xff" * 64)
    (answer,) = cli.answers(core.path, "clrmaps")
    assert ["does not fit the heap" in warning for warning in answer["warnings"]] == [True]
    assert not [each for each in answer["regions"] if each["kind"] == "gc-bookkeeping" or each["generation"] == "free"]
    check_places(answer, memory)
