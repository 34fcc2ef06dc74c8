"""Dumps that are sparse, huge, in very many segments, or compressed; and what clrinfo says of each kind."""

import itertools
import os
import re
import shutil
import struct
import subprocess

import pexpect
import pytest
from harness import all_commands, dump_kinds, front_ends, paths, sos
from harness.core_editor import CoreReader
from harness.core_parts import CoreParts, compress, packed, sparse_copy
from harness.debuggee import Debuggee
from harness.scenes import Scenes
from harness.sharing import on_demand

slow = pytest.mark.slow
PAGE = 4096
COMMANDS = ["dumpheap -stat", "codeheaps -methods", "pstacks"]
ZSTD, GZIP = ["zstd", "-1"], ["gzip", "-1"]


@pytest.fixture(scope="module")
def vast(tmp_path_factory):
    """Gives a dump of a process with a mapping of some size, in which a page of each stride is touched."""

    def make(folder, version, kind, size, stride):
        with Debuggee(version, folder, paths.VAST) as app:
            app.ask(f"{size} {stride}")
            core = app.folder / "core.dump"
            if kind == "resident":
                # With this setting createdump leaves out each page that was never touched.
                createdump = paths.framework(version) / "createdump"
                dump_kinds.run([createdump, "--withheap", "-f", core, app.pid], DOTNET_DbgDisablePagemapUse="0")
            else:
                dump_kinds.write_dump(app, kind, core)
            return core, app.report["marks"]

    yield from on_demand(tmp_path_factory, make)


def check_marks(front_end, core, marks):
    heap, stack = front_end.complete(core, "dumpheap -stat -type Mark", "pstacks")
    assert {each["name"]: each["count"] for each in heap["types"]}["Mark"] == marks
    assert "Program.<Main>$" in str(stack)


def over_4_gb(vast, version, kind="kernel"):
    return vast(version, kind, 4200 << 20, 64 << 20)


def scattered(vast, version):
    return vast(version, "resident", 66000 * 2 * PAGE, 2 * PAGE)


def test_a_sparse_core_over_4_gb(cli, vast):
    core, marks = over_4_gb(vast, paths.NET10)
    base = int(cli.complete(core, "clrinfo")[0]["runtime"]["base"], 16)
    assert CoreReader(core).offset_of(base) > 1 << 32 > core.stat().st_blocks * 512 * 20
    check_marks(cli, core, marks)


@slow
@pytest.mark.parametrize("kind", ["kernel", "heap"])
def test_over_4_gb_in_each_front_end(front_end, vast, major, kind):
    core, marks = over_4_gb(vast, major, kind)
    assert core.stat().st_size > 1 << 32
    check_marks(front_end, core, marks)


@slow
def test_over_65535_segments(front_end, vast, major):
    core, marks = scattered(vast, major)
    with open(core, "rb") as file:
        assert struct.unpack_from("<H", file.read(64), 56) == (0xFFFF,)
    dump = front_end.complete(core, "clrinfo")[0]["target"]["dump"]
    assert dump["segments"] == len(CoreParts(core).memory) > 0xFFFF
    assert dump["scope"] in ("heap", "unknown")
    check_marks(front_end, core, marks)


@slow
def test_over_65535_segments_compressed_and_with_their_count_cut_off(cli, vast, folder):
    core, marks = scattered(vast, paths.NET10)
    check_marks(cli, compress(ZSTD, core, folder / "packed"), marks)
    # The kernel and gcore put the count at the end of the file. Those need a raised vm.max_map_count.
    moved = sparse_copy(core, folder / "moved")
    with open(moved, "r+b") as file:
        file.seek(40)
        file.write(struct.pack("<Q", core.stat().st_size))
    dump = cli.answers(moved, "clrinfo")[0]["target"]["dump"]
    assert (dump["segments"], dump["missing_bytes"]) == (len(CoreParts(core).memory), 64)
    check_marks(cli, moved, marks)


@pytest.fixture(scope="module")
def small(all_scenes):
    """A mini dump, which is quick to compress."""
    return all_scenes(paths.NET10).dump("mini", "small.core")


def in_pieces(command, data):
    cuts = [0, 10, 10, 5000, len(data) // 2, len(data)]
    return [packed(command, data[start:end]) for start, end in itertools.pairwise(cuts)]


SKIPPABLE = struct.pack("<II", 0x184D2A50, 4) + b"size"
FORMS = {
    "zstd": lambda data: packed([*ZSTD, "--long=31"], data),
    "zstd frames": lambda data: SKIPPABLE + SKIPPABLE.join(in_pieces(ZSTD, data)),
    "gzip members": lambda data: b"".join(in_pieces(GZIP, data)) + bytes(512),
}


@pytest.mark.parametrize("form", FORMS)
def test_compression_is_known_by_contents(cli, small, folder, form):
    (folder / "plain.core").write_bytes(FORMS[form](small.read_bytes()))
    info, stacks = cli.answers(folder / "plain.core", "clrinfo", "clrstack -all")
    assert (info["target"]["dump"]["compression"], info["complete"]) == (form[:4], True)
    assert [stacks] == cli.answers(small, "clrstack -all")
    assert stacks["threads"]


@slow
@pytest.mark.parametrize("command", [[*ZSTD, "--long=31"], GZIP], ids=["zstd", "gzip"])
def test_a_compressed_crash_dump_in_each_front_end(cli, gdb, lldb, scenes, folder, command):
    core = compress(command, scenes.heap, folder / "core é.z")
    for front_end in (cli, gdb, lldb):
        info, difference, *answers = front_end.complete(core, "clrinfo", f"heapdiff '{core}'", *COMMANDS)
        assert (info["target"]["path"], info["target"]["dump"]["compression"]) == (str(core), command[0])
        assert (difference["types"], answers) == ([], front_end.complete(scenes.heap, *COMMANDS))


@pytest.mark.parametrize("command", [ZSTD, GZIP], ids=["zstd", "gzip"])
def test_a_cut_or_damaged_stream(cli, small, folder, command):
    stream, core = packed(command, small.read_bytes()), folder / "core.z"
    core.write_bytes(stream[: len(stream) // 2])
    (info,) = cli.answers(core, "clrinfo")
    left = subprocess.run([command[0], "-dc"], input=core.read_bytes(), capture_output=True).stdout
    assert 0 <= small.stat().st_size - len(left) - info["target"]["dump"]["missing_bytes"] <= 128 << 10
    assert "the dump is truncated" in info["warnings"][0]
    core.write_bytes(stream[:-2])
    assert cli.complete(core, "clrmodules") == cli.complete(small, "clrmodules")
    # Both formats end with a checksum, or with one and a length.
    core.write_bytes(stream[:-1] + bytes([stream[-1] ^ 1]))
    (threads,) = cli.answers(core, "threads")
    assert (threads["complete"], "compressed file is damaged" in str(threads["warnings"])) == (False, True)


def core_header(promised):
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack(
        "<HHIQQQI6H", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    return header + struct.pack("<II6Q", 1, 6, PAGE, PAGE, 0, promised - PAGE, promised - PAGE, PAGE)


def test_bombs_are_refused_early(cli, folder):
    """Each has 125 GB of zeros after its start."""
    zeros = packed(ZSTD, bytes(64 << 20))
    bomb, free = folder / "bomb", shutil.disk_usage(folder).free
    starts = {
        b"hello": "once unpacked: it is not an ELF file",
        core_header(5 << 40): f"the limit is {4 << 40}",
        core_header(2 * free): "would unpack to",
        core_header(1 << 20): "far more than the 1048576 bytes",
    }
    for start, cause in starts.items():
        bomb.write_bytes(packed(ZSTD, start) + zeros * 2000)
        transcript = front_ends.run([cli.program, bomb, "clrinfo"], CLRLENS_CACHE=str(folder))
        assert (transcript.status, cause in transcript.stderr) == (1, True), transcript.stderr
    limited = front_ends.run(["prlimit", "--fsize=5000", cli.program, bomb, "clrinfo"])
    assert "'ulimit -f' allows 5000" in limited.stderr


@pytest.mark.parametrize("home", ["writable", "absent"])
def test_the_copy_is_sparse_and_has_no_name(cli, folder, home):
    (folder / "core").write_bytes(packed(ZSTD, core_header(8 << 20).ljust(8 << 20, b"\0")))
    (folder / "temporary").mkdir()
    cache = folder / "cache" if home == "writable" else "/proc/none"
    environment = paths.clean_environment(CLRLENS_CACHE=str(cache), TMPDIR=str(folder / "temporary"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([cli.program, folder / "core"], env=environment, bufsize=0, **pipes) as process:
        process.stdin.write(b"threads --json\n")
        assert process.stdout.readline()
        links = [f"/proc/{process.pid}/fd/{name}" for name in os.listdir(f"/proc/{process.pid}/fd")]
        (copy,) = (
            link for link in links if os.readlink(link).endswith(" (deleted)") and os.stat(link).st_size == 8 << 20
        )
        assert os.readlink(copy).startswith(str(folder / ("cache" if home == "writable" else "temporary")))
        assert (os.stat(copy).st_nlink, os.stat(copy).st_blocks * 512 < 1 << 20) == (0, True)


@slow
def test_unpacking_shows_progress_and_stops_on_ctrl_c(cli, folder):
    size = shutil.disk_usage(folder).free // 2
    (folder / "core").write_bytes(packed(GZIP, core_header(size)) + packed(GZIP, bytes(64 << 20)) * 200)
    environment = paths.clean_environment(CLRLENS_CACHE=str(folder))
    with pexpect.spawn(str(cli.program), [str(folder / "core"), "clrinfo"], env=environment, timeout=120) as terminal:
        terminal.expect(r"Unpacking the dump: \d+% \(Ctrl-C stops\)")
        terminal.sendintr()
        assert terminal.expect(["interrupted", "Target"]) == 0


@slow
def test_counts_past_the_limits_are_refused(cli, folder):
    def with_notes(notes):
        return core_header(PAGE)[:64] + struct.pack("<II6Q", 4, 0, 120, 0, 0, len(notes), 0, 4) + notes

    def note(kind, contents):
        return struct.pack("<III", 5, len(contents), kind) + b"CORE\0\0\0\0" + contents

    files = (1 << 20) + 1
    counted = bytearray(core_header(PAGE)[:64] + struct.pack("<44xI16x", (1 << 22) + 1))
    struct.pack_into("<Q8xH", counted, 40, 64, 0xFFFF)
    struct.pack_into("<H", counted, 54, 56)
    cores = {
        "4194304 segments": counted,
        "4194304 notes": with_notes(bytes(12 * ((1 << 22) + 1))),
        "262144 threads": with_notes(note(1, bytes(112)) * ((1 << 18) + 1)),
        "1048576 mappings": with_notes(note(0x46494C45, struct.pack("<QQ", files, PAGE) + bytes(24 * files))),
    }
    for limit, contents in cores.items():
        (folder / "core").write_bytes(contents)
        assert f"it has more than {limit}" in cli(folder / "core", "clrinfo").stderr


KINDS = {
    "full": ("createdump", "full"),
    "heap": ("createdump", "heap"),
    "mini": ("createdump", "mini-or-triage"),
    "triage": ("createdump", "mini-or-triage"),
    "collect": ("createdump", "full"),
    "gcore": ("gcore", "unknown"),
    "kernel": ("kernel", "unknown"),
    "kernel-0x3f": ("kernel", "full"),
}


def test_clrinfo_places_every_command(cli, small):
    info, listing = cli.complete(small, "clrinfo", "help")
    placed = [name for names in info["commands"].values() for name in names]
    needing_no_dump = {"ps", "help", "clrinfo", "setclrpath", "setsymbolserver", "clrsymbols", "clrsignals"}
    assert sorted(placed) == sorted({each["name"] for each in listing["commands"]} - needing_no_dump)
    assert ("clrmodules" in info["commands"]["served"], "dumpheap" in info["commands"]["served"]) == (True, False)
    assert "--withheap" in info["advice"][0]


@slow
@pytest.mark.parametrize("kind", KINDS)
def test_clrinfo_names_the_kind_and_keeps_its_promises(cli, gdb, lldb, major, kind, folder):
    with Scenes(major, folder) as scenes:
        commands = all_commands.for_dump(cli, scenes.heap)
        core = scenes.heap if kind == "heap" else scenes.dump(kind)
    (info,) = cli.complete(core, "clrinfo")
    dump = info["target"]["dump"]
    assert (dump["writer"], dump["scope"], dump["truncated"]) == (*KINDS[kind], False)
    assert dump["bytes"] == core.stat().st_size
    served = info["commands"]["served"]
    assert ("clrmodules" in served, "dumpheap" in served) == (True, kind not in ("mini", "triage"))
    # dumpil refuses a DynamicMethod on any dump.
    answers = [
        each
        for each in all_commands.answers(cli, core, commands)
        if "DynamicMethod, whose IL" not in str(each.get("error"))
    ]
    assert [
        (each["command"], each["warnings"]) for each in answers if each["command"] in served and not each["complete"]
    ] == []
    for debugger in (gdb, lldb):
        (theirs,) = debugger.complete(core, "clrinfo")
        assert (theirs["target"]["dump"], theirs["commands"]) == (dump, info["commands"])


@slow
def test_what_dotnet_dump_does(vast, small, folder):
    outcomes = {
        over_4_gb(vast, paths.NET10, "heap")[0]: " 1,234 ",
        over_4_gb(vast, paths.NET10)[0]: sos.NO_RUNTIME_OR_CRASH,
        scattered(vast, paths.NET10)[0]: "exceeds the maximum of 10000",
        compress(ZSTD, small, folder / "zstd"): "unknown or unsupported file format",
        compress(GZIP, small, folder / "gzip"): "a compressed archive instead of a dump file",
    }
    for core, outcome in outcomes.items():
        assert re.search(outcome, sos.attempt(core, "dumpheap -stat -type Mark"))
