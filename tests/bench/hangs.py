"""How long clrhang holds a live process, by that process's own clock."""

import statistics
import subprocess
import tempfile

from harness import paths, sos
from harness.debuggee import Debuggee

THREADS = 200


def pause(process, command, expected):
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", TMPDIR=str(process.folder))
    process.ask("pause")
    output = subprocess.run(list(map(str, command)), capture_output=True, env=environment, check=True).stdout
    assert expected in output, command
    answer = process.ask("pause")
    while answer.startswith("[createdump]"):
        answer = process.read_line()
    return float(answer)


def run(pairs):
    for version in paths.MAJORS:
        with (
            tempfile.TemporaryDirectory() as folder,
            Debuggee(version, folder, paths.HANGS, DOTNET_PerfMapEnabled="0") as process,
        ):
            ours = [paths.INSTALLED_CLI, "-p", process.pid, "clrhang"]
            peer = [*sos.tool(), "collect", "-p", process.pid, "-o", f"{folder}/collected.core"]
            for scenes, heap in (
                ([f"Sleepers={THREADS - 2}", "Ring=2"], "small heap"),
                (["Garbage=10"], "10M objects"),
            ):
                for scene in scenes:
                    process.ask(scene)
                runs = [
                    (pause(process, ours, b"Deadlock"), pause(process, peer, b"Complete")) for _ in range(pairs + 1)
                ]
                ratios = sorted(theirs / mine for mine, theirs in runs[1:])
                mine, theirs = (statistics.median(side) * 1000 for side in zip(*runs[1:], strict=True))
                print(
                    f"| Held by `clrhang`, .NET {version.split('.')[0]}, {THREADS} threads, {heap} | {mine:.1f} ms |"
                    f" {theirs:.1f} ms | {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}) |",
                    flush=True,
                )
