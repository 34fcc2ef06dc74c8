"""How clrprof begins, pauses and ends."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import paths, schemas
from harness.burn import Burn, read_folded, samples_in

SLOW = pytest.mark.slow


@pytest.fixture
def burn(folder):
    with Burn(paths.NET11, folder) as burn:
        yield burn


class Profiler(subprocess.Popen):
    """It is ready for signals once it has both its threads."""

    def __init__(self, cli, burn, options):
        self.path = burn.folder / "profile.folded"
        words = [cli.program, "-p", burn.pid, "clrprof", *options.split(), "-o", self.path, "--json"]
        super().__init__(list(map(str, words)), stdout=subprocess.PIPE)
        self.await_status("Threads:\t3")
        time.sleep(0.1)

    def await_status(self, line):
        deadline = time.monotonic() + 30
        while line not in Path(f"/proc/{self.pid}/status").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def order(self, number):
        self.send_signal(number)
        time.sleep(0.3)

    def result(self):
        return schemas.parse(self.communicate(timeout=60)[0]), read_folded(self.path)


def test_ctrl_c_keeps_what_came_later_too(cli, burn):
    with Profiler(cli, burn, "-seconds 600") as profiler:
        burn.run_only("Library")
        time.sleep(0.5)
        profiler.send_signal(signal.SIGINT)
        answer, stacks = profiler.result()
    assert (profiler.returncode, answer["ended_by"]) == (0, "interrupt")
    # A new thread, in new code, in a new library.
    assert samples_in(stacks, "Work.Library(", "crc32") > 5
    assert {stack[0] for stack in stacks if "crc32" in stack[-1]} == {"Library"}


@pytest.mark.parametrize("options", ["", pytest.param("-wall", marks=SLOW)])
def test_exit_gives_the_profile_so_far(cli, burn, options):
    burn.run_only("Split=37000000")
    with Profiler(cli, burn, f"-seconds 600 {options}") as profiler:
        burn.ask("exit=400")
        answer, stacks = profiler.result()
    assert (answer["ended_by"], answer.get("error"), burn.process.wait(10)) == ("exit", None, 0)
    assert samples_in(stacks, "Work.Split(") > 5


@SLOW
@pytest.mark.parametrize("options", ["", "-wall"])
@pytest.mark.parametrize(("pause", "resume"), [(signal.SIGUSR1, signal.SIGUSR2), (signal.SIGTSTP, signal.SIGCONT)])
def test_nothing_is_sampled_in_a_pause(cli, burn, options, pause, resume):
    burn.run_only("Allocate")
    with Profiler(cli, burn, f"-seconds 600 -paused {options}") as profiler:
        burn.run_only("Layers")
        profiler.order(signal.SIGUSR2)
        profiler.order(pause)
        burn.run_only("Faults")
        time.sleep(1)
        burn.run_only("Library")
        profiler.order(resume)
        profiler.send_signal(signal.SIGTERM)
        answer, stacks = profiler.result()
    assert [samples_in(stacks, f"Work.{work}(") > 0 for work in ["Allocate", "Layers", "Faults", "Library"]] == [
        False,
        True,
        False,
        True,
    ]
    assert answer["duration_ns"] < 1.5e9


@SLOW
def test_process_survives_a_kill_of_the_profiler(cli, burn):
    burn.run_only("Allocate", "Allocate", "Brief=200000")
    for _ in range(20):
        with Profiler(cli, burn, "-wall -hz 2000") as profiler:
            profiler.kill()
    burn.run_only()


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ("-event nope", 2, "Take one of cpu-clock"),
        ("-wall -event cycles", 2, "no -event"),
        ("-hz 0", 2, "from 1 to 5000"),
        ("-hz 1000000", 2, "from 1 to 5000"),
        ("-hz fast", 2, "fast"),
        ("-seconds 0", 2, "from 0.001"),
        ("-seconds 1e99", 2, "from 0.001"),
        ("-seconds 99999999999999999999999", 2, "from 0.001"),
        ("-jitter 100", 2, "from 0 to 75"),
        ("-buffer 0", 2, "from 1 to"),
        ("-sort name", 2, "self or total"),
        ("-o profile.txt", 2, ".folded"),
        ("-o /nonexistent/p.svg", 1, "/nonexistent/p.svg"),
    ],
)
def test_wrong_options_are_refused_before_the_target_is_looked_for(cli, options, status, reason):
    run = cli("clrprof", *options.split())
    assert (run.status, run.stdout) == (status, "")
    assert reason in run.stderr


def test_dump_and_native_process_are_refused(cli, zoo10):
    assert "a dump does not run" in cli(zoo10.targets["heap"], "clrprof").stderr
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as native:
        assert "has no .NET runtime" in cli("-p", native.pid, "clrprof").stderr
