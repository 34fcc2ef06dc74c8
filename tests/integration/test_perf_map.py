"""clrperfmap, held to the runtime's own log and to what perf makes of it."""

import re
import shutil
import struct
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from harness import paths
from harness.burn import Burn
from harness.container import Container
from harness.runtime_logs import live_bodies, precompiled_bodies

slow = pytest.mark.slow


def read_map(path):
    rows = (line.split(" ", 2) for line in path.read_text().split("\n")[:-1])
    return [(int(start, 16), int(size, 16), name) for start, size, name in rows]


def check_against_log(front_end, zoo, target, folder):
    (answer,) = front_end.complete(target, f"clrperfmap {folder}/map")
    rows = read_map(folder / "map")
    assert len(rows) == answer["jit"] + answer["ready_to_run"] + answer["stubs"]
    assert all(start + size <= after for (start, size, _), (after, _, _) in pairwise(rows))
    ours = {start: (size, name) for start, size, name in rows}
    compiled = [body for body in live_bodies(zoo) if not body.may_be_collected]
    precompiled = precompiled_bodies(zoo)
    assert min(len(compiled), len(precompiled)) > 100
    for body in compiled + precompiled:
        size, name = ours[body.start]
        assert name.endswith(f" [{body.tier}]"), body
        assert body.name in name or not body.name.isidentifier(), body
        assert size == body.size or (body.tier == "readytorun" and size > 0), body


def test_the_map_has_all_that_the_runtime_logged(cli, zoo, target, folder):
    check_against_log(cli, zoo, target, folder)


@slow
def test_the_map_from_a_debugger(debugger, zoo, target, folder):
    check_against_log(debugger, zoo, target, folder)


def default_path(process):
    return Path(f"/tmp/perf-{process.pid}.map")


@pytest.fixture
def burn(request, folder):
    version, settings = getattr(request, "param", (paths.NET10, {}))
    with Burn(version, folder, **{"DOTNET_PerfMapEnabled": "0"} | settings) as process:
        yield process
        default_path(process).unlink(missing_ok=True)


def perf(*arguments):
    assert shutil.which("perf"), "perf is missing: run scripts/setup"
    command = ["perf", *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, timeout=120, env=paths.clean_environment()
    ).stdout


def record(process, path, *options):
    perf("record", "-e", "cpu-clock:u", "-B", "-N", "-p", process.pid, "-o", path, *options, "sleep", "1")


def reported(path):
    """The percent of each symbol."""
    lines = perf("report", "-i", path, "--stdio", "--sort", "symbol", "-q")
    return [(name.strip(), float(share)) for share, name in re.findall(r"([\d.]+)%\s+\[\.\] (.*)", lines)]


def share(rows, part):
    return sum(percent for name, percent in rows if part in name)


@slow
@pytest.mark.parametrize(
    "burn", [(version, {"DOTNET_TieredCompilation": "0"}) for version in paths.RUNTIMES], indirect=True
)
def test_perf_names_managed_code_once_its_recording_is_changed(cli, burn, folder):
    data = folder / "perf.data"
    burn.run_only("Split=10000000", "Allocate")
    record(burn, data)
    cli.complete(burn.pid, "clrperfmap")
    before = reported(data)
    assert share(before, "Burn.Work") == share(before, "[readytorun]") == 0

    first, again = cli.complete(burn.pid, *[f"clrperfmap -recording {data}"] * 2)
    assert first["renamed_mappings"] > 0 == again["renamed_mappings"]
    after = reported(data)
    assert share(after, "Burn.Work.Churn(Int64) [optimized]") > 20
    assert share(after, "System.String.Ctor(Char, Int32) [readytorun]") > 0
    assert "0x" not in "".join(re.findall(r"\[JIT\].*", perf("report", "-i", data, "--stdio", "--sort", "dso,symbol")))


@slow
@pytest.mark.parametrize("burn", [(paths.NET10, {"DOTNET_EnableWriteXorExecute": "0"})], indirect=True)
def test_without_write_xor_execute_the_map_alone_names_compiled_code(cli, burn, folder):
    burn.run_only("Split=10000000")
    record(burn, folder / "perf.data")
    cli.complete(burn.pid, "clrperfmap")
    assert share(reported(folder / "perf.data"), "Burn.Work.Churn(") > 50


def test_the_default_file_is_private_and_follows_no_link(cli, burn, folder):
    victim = folder / "victim"
    victim.write_text("kept")
    default_path(burn).symlink_to(victim)
    assert "is not a plain file" in cli.answers(burn.pid, "clrperfmap")[0]["error"]["message"]
    assert victim.read_text() == "kept"
    default_path(burn).unlink()
    transcript = cli.run(burn.pid, "clrperfmap", "clrperfmap")
    assert (transcript.status, transcript.stdout.count("clrperfmap -recording perf.data")) == (0, 2)
    assert default_path(burn).stat().st_mode & 0o777 == 0o600
    assert any(name.startswith("Burn.Program.Main() [") for _, _, name in read_map(default_path(burn)))


def test_the_map_that_the_runtime_writes_is_left_alone(cli, zoo10):
    own = zoo10.folder / f"perf-{zoo10.pid}.map"
    inode = own.stat().st_ino
    assert "the runtime is writing" in cli.answers(zoo10.pid, f"clrperfmap {own}")[0]["error"]["message"]
    assert own.stat().st_ino == inode


def recording_of(records, claimed=None):
    return (
        struct.pack("<8s6Q48x", b"PERFILE2", 104, 0, 0, 0, 104, len(records) if claimed is None else claimed) + records
    )


def test_bad_recordings_are_refused_and_nothing_is_written(cli, zoo10, folder):
    stranger = struct.pack("<IHHIIQQQ8s", 1, 0, 48, zoo10.pid + 1, 0, 0, 0, 0, b"//anon")
    cases = [
        (b"", "is no recording"),
        (b"x" * 200, "is no recording"),
        (struct.pack("<8sQ200x", b"PERFILE2", 16), "written to a pipe"),
        (recording_of(stranger, 0), "unfinished"),
        (recording_of(stranger, 2**64 - 8), "cut short"),
        (recording_of(bytes(16)), "damaged record"),
        (recording_of(stranger[:-8] + b"unending"), "damaged record"),
        (recording_of(struct.pack("<IHH", 81, 0, 8)), "is compressed"),
        (recording_of(stranger), f"has no mapping of process {zoo10.pid}"),
    ]
    for number, (contents, message) in enumerate(cases):
        data = folder / f"{number}.data"
        data.write_bytes(contents)
        (answer,) = cli.answers(zoo10.pid, f"clrperfmap {folder}/map -recording {data}")
        assert message in answer["error"]["message"]
        assert data.read_bytes() == contents
    assert not (folder / "map").exists()
    assert cli.answers(zoo10.pid, f"clrperfmap {data} -recording {data}")[0]["error"]["code"] == "usage"


@slow
def test_a_container_gets_its_map_outside(cli, folder):
    with Container(paths.NET10, folder) as boxed:
        try:
            (answer,) = cli.complete(boxed.pid, "clrperfmap")
            assert answer["file"] == str(default_path(boxed))
            (boxed.files / "tmp/perf-1.map").touch()
            (warning,) = cli.answers(boxed.pid, "clrperfmap")[0]["warnings"]
            assert "perf will prefer the process's own /tmp/perf-1.map" in warning
        finally:
            default_path(boxed).unlink(missing_ok=True)
