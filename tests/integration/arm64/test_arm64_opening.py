"""What opens an arm64 dump on this machine, and what refuses."""

import re
import shutil
import subprocess

import pytest
from harness import front_ends, paths, sos

pytestmark = pytest.mark.arm64


def test_the_runtime_and_its_features(front_end, zoo, target):
    library = zoo.framework / "libcoreclr.so"
    notes = subprocess.run(["readelf", "-n", library], capture_output=True, text=True, check=True).stdout
    version, info = front_end.complete(target, "eeversion", "clrinfo")
    assert (version["version"], version["gc"]) == (zoo.report["version"], "workstation")
    assert info["runtime"]["build_id"] == re.search(r"Build ID: (\w+)", notes)[1]
    assert (zoo.on_host(info["runtime"]["path"]), info["runtime"]["architecture"]) == (library, "arm64")
    assert info["target"]["pid"] == zoo.pid
    off = {each["name"]: each["reason"] for each in info["features"] if not each["on"]}
    assert off.keys() == {
        "interpreter",
        "compilations",
        "edited-metadata" if zoo.version == paths.NET10 else "call-counting-table",
    }
    assert "running processes on x64 only" in off["compilations"]


def test_kinds_of_dump_give_the_same_answers(cli, zoo):
    commands = ["dumpheap -stat", "eeheap", "gchandles", "codeheaps -methods", "clrmodules", "dumppgo"]
    heap, full, kernel = (cli.complete(zoo.dump(kind), *commands) for kind in ("heap", "full", "kernel"))
    assert (heap[1:], full) == (full[1:], kernel)
    # The JIT's idle thread can end while the first dump is written, which leaves free space.
    first, second = ([each for each in answers[0]["types"] if each["name"] != "Free"] for answers in (heap, full))
    assert first == second != []


def test_a_full_dump_needs_no_file(cli, zoo):
    commands = ["dumpheap -stat --json", "codeheaps -methods --json"]
    alone = front_ends.Cli(cli.program).run(zoo.dump("full"), *commands)
    assert (alone.status, alone.stdout) == (0, cli.run(zoo.dump("full"), *commands).stdout)


def test_the_x64_runtime_of_the_same_version_is_not_taken(cli, zoo):
    transcript = front_ends.Cli(cli.program).run(
        zoo.dump("kernel"), "dumpheap -stat", search=[paths.framework(zoo.version)]
    )
    build_id = cli.complete(zoo.dump("full"), "clrinfo")[0]["runtime"]["build_id"]
    assert (transcript.status, transcript.stdout, build_id in transcript.stderr) == (1, "", True)


def test_a_gdb_for_x64_alone_is_not_started(cli, zoo, folder):
    (folder / "gdb").symlink_to(shutil.which("gdb", path="/usr/bin"))
    transcript = front_ends.run([cli.program, "gdb", zoo.core, "-batch"], PATH=str(folder))
    assert (transcript.status, transcript.stdout, "Install gdb-multiarch" in transcript.stderr) == (1, "", True)


def test_a_gdb_that_knows_every_cpu_will_do(cli, zoo, folder):
    (folder / "gdb").symlink_to(shutil.which("gdb-multiarch"))
    options = ["-nx", "-batch", "-ex", "show architecture"]
    assert "aarch64" in front_ends.run([cli.program, "gdb", zoo.core, *options], PATH=str(folder)).stdout


def test_dotnet_dump_cannot_read_it(zoo):
    """Not even with the runtime's files at hand: their DAC is an arm64 library."""
    commands = [f"setclrpath {zoo.framework}", "dumpheap -stat", "clrstack -all", "exit"]
    options = [word for command in commands for word in ("-c", command)]
    transcript = front_ends.run(
        [*sos.command_line(zoo.dump("full")), *options], DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1"
    )
    assert ("No CLR runtime found" in transcript.output, "Zoo." in transcript.output) == (True, False)
