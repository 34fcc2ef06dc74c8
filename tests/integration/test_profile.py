"""What clrprof attributes time to, against the debuggee's own clocks and perf."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import front_ends, paths, runtime_logs, schemas
from harness.burn import Burn, read_folded, samples_in, sampling_error
from harness.debuggee import Debuggee
from harness.unprivileged import without, without_call

SLOW = pytest.mark.slow
SYS_PERF_EVENT_OPEN = 298
KINDS = ["Large", "Medium", "Small"]
PERIOD_AT_999_HZ = 1001001


@pytest.fixture(scope="module", params=[paths.NET10, pytest.param(paths.NET11, marks=SLOW)])
def burn(request, tmp_path_factory):
    with Burn(request.param, tmp_path_factory.mktemp("burn")) as burn:
        yield burn
    shutil.rmtree(burn.folder)


def profile(cli, burn, options, prefix=()):
    path = burn.folder / "profile.folded"
    run = front_ends.run([*prefix, cli.program, "-p", burn.pid, "clrprof", *options.split(), "-o", path, "--json"])
    (answer,) = run.answers
    assert "error" not in answer
    stacks = read_folded(path)
    assert stacks.total() == answer["samples"]
    return answer, stacks


def shares(counts):
    total = sum(counts[kind] for kind in KINDS)
    return {kind: counts[kind] / total for kind in KINDS}, total


def split_of(stacks):
    return shares({kind: samples_in(stacks, f"Work.{kind}(") for kind in KINDS})


def misses(cli, burn, options, prefix=()):
    """How far each share is from the debuggee's own figure, in units of the error that chance allows."""
    before = burn.times()
    answer, stacks = profile(cli, burn, options, prefix)
    truth, _ = shares(burn.times() - before)
    found, samples = split_of(stacks)
    assert samples > 250
    return answer, [abs(found[kind] - truth[kind]) / sampling_error(truth[kind], samples) for kind in KINDS]


@pytest.mark.parametrize("beat", [PERIOD_AT_999_HZ, pytest.param(37_000_000, marks=SLOW)])
def test_split_is_recovered_also_in_step_with_the_period(cli, burn, beat):
    burn.run_only(f"Split={beat}")
    answer, errors = misses(cli, burn, "-seconds 1.5 -hz 999")
    assert (answer["event"], answer["period"], answer["ended_by"]) == ("cpu-clock", PERIOD_AT_999_HZ, "time")
    assert max(errors) < 1


@SLOW
def test_without_jitter_that_work_is_misjudged(cli, burn):
    burn.run_only(f"Split={4 * PERIOD_AT_999_HZ}")
    # The two clocks drift apart under load, which is a jitter of its own.
    assert any(max(misses(cli, burn, "-seconds 3 -hz 250 -jitter 0")[1]) > 1 for _ in range(5))


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / 100


@SLOW
@pytest.mark.parametrize("work", ["Split=37000000", "Brief=30000000"])
def test_rate_is_the_mean_also_for_new_threads(cli, burn, work):
    burn.run_only(work)
    before, began = cpu_seconds(burn.pid), time.monotonic()
    answer, _ = profile(cli, burn, "-seconds 5")
    used = (cpu_seconds(burn.pid) - before) * answer["duration_ns"] / 1e9 / (time.monotonic() - began)
    assert answer["samples"] == pytest.approx(used * 99, rel=0.15)


@SLOW
def test_agrees_with_perf(cli, folder, major):
    # perf names only anonymous code, and reads the map from /tmp once the runtime has flushed it.
    with Burn(
        major,
        folder,
        DOTNET_EnableWriteXorExecute="0",
        DOTNET_PerfMapJitDumpPath="/tmp",
        DOTNET_PerfMapEnabled="3",
        DOTNET_TieredCompilation="0",
    ) as burn:
        burn.run_only("Split=37000000")
        record = [
            "perf",
            "record",
            "-N",
            "-e",
            "cpu-clock",
            "-F",
            "999",
            "-g",
            "-p",
            burn.pid,
            "-o",
            folder / "data",
            "sleep",
            "4",
        ]
        with subprocess.Popen(list(map(str, record)), env=paths.clean_environment(), stderr=subprocess.DEVNULL) as perf:
            ours, samples = split_of(profile(cli, burn, "-seconds 4 -hz 999")[1])
        assert perf.returncode == 0
        burn.run_only()
        burn.process.stdin.close()
        burn.process.wait()
        script = front_ends.run(["perf", "script", "-i", folder / "data", "-F", "ip,sym"]).stdout
        paths.existing(Path(f"/tmp/perf-{burn.pid}.map")).unlink()
    theirs, their_samples = shares({kind: script.count(f"Work::{kind}(") for kind in KINDS})
    for kind in KINDS:
        assert abs(ours[kind] - theirs[kind]) < sampling_error(theirs[kind], min(samples, their_samples) / 2)


def has_in_order(stack, *parts):
    frames = iter(stack)
    return all(any(part in frame for frame in frames) for part in parts)


def test_one_stack_has_managed_native_and_kernel_frames(cli, burn):
    burn.run_only("Layers")
    answer, stacks = profile(cli, burn, "-seconds 0.5 -hz 499")
    layers = [
        "Layers",
        "libc.so",
        "Thread.StartCallback",
        "Work.Layers(",
        "qsort",
        "Work.Compare(",
        "getrandom",
        "sys_getrandom",
    ]
    assert answer["kernel"]
    assert (
        sum(count for stack, count in stacks.items() if has_in_order(stack, *layers))
        > 0.8 * samples_in(stacks, "Work.Layers(")
        > 20
    )


def test_caller_of_a_method_without_a_frame_pointer_is_kept(cli, burn):
    burn.run_only("Split=37000000")
    _, stacks = profile(cli, burn, "-seconds 0.3 -hz 499")
    assert {stack[-2] for stack in stacks if "Churn" in stack[-1]} == {
        "Burn.Work.SpinUntil(Int64, System.String) [optimized]"
    }


def test_wall_counts_waiting_threads(cli, burn):
    burn.run_only("Alternate", "Sleep=300")
    answer, stacks = profile(cli, burn, "-wall -seconds 1.5 -hz 199")
    ticks = samples_in(stacks, "Program.Main(")
    assert (answer["event"], answer["cut"]) == ("wall", 0)
    assert samples_in(stacks, "Program.Main(", "ReadLine") == samples_in(stacks, "Work.Sleep(") == ticks > 100
    assert abs(samples_in(stacks, "Work.Nap(") / ticks - 0.75) < sampling_error(0.75, ticks)
    assert abs(samples_in(stacks, "Work.Doze(") / ticks - 0.25) < sampling_error(0.25, ticks)


@SLOW
def test_wall_leaves_a_busy_process_as_it_was(cli, burn):
    burn.run_only("Allocate", "Allocate", "Brief=200000", "Reuse=1000000")
    answer, stacks = profile(cli, burn, "-wall -seconds 5 -hz 499")
    assert samples_in(stacks, "Mayfly") > 0
    assert answer["cut"] < answer["samples"] / 50
    burn.run_only()
    assert set(
        re.findall(
            r"TracerPid:\s+(\d+)", "".join(each.read_text() for each in Path(f"/proc/{burn.pid}/task").glob("*/status"))
        )
    ) == {"0"}


@SLOW
def test_denied_perf_events_fall_back_on_ptrace(cli, burn):
    burn.run_only("Split=37000000", "Sleep=300")
    denied = without_call(SYS_PERF_EVENT_OPEN)
    answer, errors = misses(cli, burn, "-seconds 3 -hz 299", denied)
    assert (answer["event"], "perf events are denied" in answer["warnings"][0]) == ("running", True)
    assert max(errors) < 1
    assert samples_in(read_folded(burn.folder / "profile.folded"), "Work.Sleep(") < answer["samples"] / 50
    refusal = front_ends.run([*denied, cli.program, "-p", burn.pid, "clrprof", "-event", "cpu-clock"])
    assert (refusal.status, "perf_event_paranoid" in refusal.stderr) == (1, True)


@SLOW
def test_without_privileges_the_kernel_is_left_out(cli, burn):
    burn.run_only("Split=37000000", "Layers")
    answer, stacks = profile(cli, burn, "-seconds 1", without("perfmon", "sys_admin", "ipc_lock"))
    is_hidden = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2
    assert (answer["kernel"], samples_in(stacks, "sys_getrandom") > 0) == (not is_hidden, not is_hidden)
    assert any("kernel is left out" in warning for warning in answer["warnings"]) == is_hidden
    assert samples_in(stacks, "Work.Split(") > 20


def test_tiny_buffer_reports_its_drops(cli, burn):
    burn.run_only("Deep=30")
    answer, stacks = profile(cli, burn, "-seconds 0.5 -hz 199 -buffer 16")
    assert (answer["complete"], samples_in(stacks, "Work.Deep(")) == (False, 0)
    assert answer["dropped"] > 10
    assert (
        f"{answer['dropped']} of {answer['dropped'] + answer['samples']} samples were dropped" in answer["warnings"][0]
    )


@SLOW
def test_stack_beyond_a_sample_is_marked_and_wall_has_it_whole(cli, burn):
    burn.run_only("Deep=100")
    answer, stacks = profile(cli, burn, "-seconds 0.5")
    assert answer["cut"] == samples_in(stacks, "[cut]", "Work.Deep(") == samples_in(stacks, "Work.Deep(") > 10
    assert "stacks are cut" in answer["warnings"][0]
    _, stacks = profile(cli, burn, "-seconds 0.3 -wall")
    assert {sum("Work.Deep(" in frame for frame in stack) for stack in stacks if stack[0] == "Deep"} == {101}


@SLOW
def test_reused_addresses_have_the_names_of_their_time(cli, burn):
    burn.run_only("Reuse=20000000")
    _, stacks = profile(cli, burn, "-seconds 3 -hz 999")
    assert min(samples_in(stacks, "Class.Even", "ForEven"), samples_in(stacks, "Class.Odd", "ForOdd")) > 300
    assert samples_in(stacks, "Class.Even", "ForOdd") == samples_in(stacks, "Class.Odd", "ForEven") == 0
    starts = [body.start for body in runtime_logs.perf_map(burn) if re.search(r"::(Even|Odd)\d", body.description)]
    assert len(set(starts)) < len(starts) / 2


@SLOW
def test_page_faults(cli, burn):
    burn.run_only("Faults", "Split=37000000")
    answer, stacks = profile(cli, burn, "-seconds 1 -event page-faults")
    assert answer["event"] == "page-faults"
    assert samples_in(stacks, "Work.Faults(") > 0.95 * answer["samples"] > 20


def test_hardware_counter_works_or_is_explained(cli, burn):
    burn.run_only("Split=37000000")
    has_counter = (
        front_ends.run(["perf", "record", "-N", "-e", "instructions", "-o", burn.folder / "data", "true"]).status == 0
    )
    (answer,) = cli.answers(burn.pid, "clrprof -seconds 0.2 -event instructions")
    assert answer["samples"] > 0 if has_counter else "virtual machines" in answer["error"]["message"]


@SLOW
@pytest.mark.parametrize("options", ["-hz 499", "-wall -hz 49"])
def test_service_under_load_unwinds_and_is_named(cli, folder, major, options):
    with Debuggee(major, folder, paths.SERVICE, DOTNET_PerfMapEnabled="0") as service:
        answer, stacks = profile(cli, service, f"-seconds 8 {options}")
        assert '"wrong":0,"failed":0' in service.ask("finish")
    # Each thread starts in the C library, and the first in the program.
    whole = [
        stack
        for stack in stacks
        if stack[1] in ("[libc.so.6]", "[dotnet]")
        and not any(re.match(r"\[(cut|unknown|unnamed)", frame) for frame in stack)
    ]
    assert sum(stacks[stack] for stack in whole) >= 0.99 * answer["samples"] > 2000
    assert [each["name"] for each in answer["functions"] if each["kind"] == "managed" and not each["tier"]] == []
    assert samples_in(stacks, "Kestrel", "lambda_method") > 0


def starve(burn):
    """Deep then seldom gets a CPU. Returns its status file."""
    burn.run_only("Deep=1", "Split=37000000")
    time.sleep(0.2)
    threads = {
        each.read_text().strip(): int(each.parent.name) for each in Path(f"/proc/{burn.pid}/task").glob("*/comm")
    }
    for name in ["Deep", "Split"]:
        os.sched_setaffinity(threads[name], {min(os.sched_getaffinity(0))})
    os.setpriority(os.PRIO_PROCESS, threads["Deep"], 19)
    return Path(f"/proc/{threads['Deep']}/status")


@SLOW
def test_wall_counts_a_thread_that_waits_for_a_cpu(cli, burn):
    starve(burn)
    answer, stacks = profile(cli, burn, "-wall -seconds 2 -hz 49")
    ticks = samples_in(stacks, "Program.Main(")
    assert ticks >= samples_in(stacks, "Work.Deep(") >= max(ticks - answer["dropped"], ticks / 2) > 20


@SLOW
def test_pause_lets_go_of_a_thread_that_was_slow_to_stop(cli, burn):
    status = starve(burn)
    with subprocess.Popen(
        [cli.program, "-p", str(burn.pid), "clrprof", "-wall"], stdout=subprocess.DEVNULL
    ) as profiler:
        for _ in range(4):
            time.sleep(0.5)
            profiler.send_signal(signal.SIGUSR1)
            time.sleep(1.5)
            assert "tracing stop" not in status.read_text()
            profiler.send_signal(signal.SIGUSR2)
        profiler.terminate()


@SLOW
def test_what_the_kernel_dropped_last_is_counted(cli, burn):
    burn.run_only("Split=37000000")
    words = [cli.program, "-p", str(burn.pid), "clrprof", "-hz", "499", "-jitter", "0", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as profiler:
        time.sleep(1)
        profiler.send_signal(signal.SIGSTOP)
        before = cpu_seconds(burn.pid)
        time.sleep(2)
        burn.run_only()
        missed = (cpu_seconds(burn.pid) - before) * 499
        profiler.send_signal(signal.SIGTERM)
        profiler.send_signal(signal.SIGCONT)
        assert schemas.parse(profiler.communicate()[0])["dropped"] > missed * 0.7 > 100


@SLOW
def test_threads_too_short_to_sample_make_it_partial(cli, burn):
    burn.run_only("Brief=700000")
    answer, _ = profile(cli, burn, "-seconds 3")
    assert not answer["complete"]
    assert any("CPU time has no samples" in warning for warning in answer["warnings"])
