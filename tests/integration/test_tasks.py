"""dumpasync, taskstate, threadpool, threadpoolqueue and timerinfo, against the debuggee's report and dotnet-dump."""

import re
from collections import Counter

import pytest
from harness import all_commands, paths, sos
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.sharing import on_demand

slow = pytest.mark.slow
STATE_MACHINES = (paths.NET10, "tasks")
RUNTIME_ASYNC = (paths.NET11, "tasks-runtime-async")
OTHER_BUILDS = [("10.0.0", "tasks"), (paths.NET10, "tasks-debug"), (paths.NET11, "tasks")]

# The async methods below each named task, in order.
SCENES = {
    **{f"chain{i}": "Inner Middle Outer" for i in range(3)},
    **{f"all{i}": "Branch All" for i in range(2)},
    **{f"any{i}": "Branch Any" for i in range(2)},
    "void": "Void",
    "value": "Value AwaitsValue",
    "pooled": "Pooled AwaitsPooled",
    "iterator": "Produces Consumes",
    "generic": "Generic",
    "finally": "InFinally",
    "dispose": "Disposes",
    "second": "SecondOfTwo",
    "dead": "AfterDeadCode",
    "unwrap": "Unwrapped",
    "reads": "Reads",
    "custom": "Custom",
    "shared": "Left Right",
    "body": "ConsumesSlowly",
    "context": "InContext AboveContext",
}


def start(version, build, folder, **settings):
    # With this many processors the pool has assignable queues.
    app = Debuggee(version, folder, paths.DEBUGGEES / build / "Tasks.dll", DOTNET_PROCESSOR_COUNT="40", **settings)
    app.objects = {name: app.handle_target(handle) for name, handle in app.report["handles"].items()}
    return app


@pytest.fixture(scope="module")
def apps(tmp_path_factory):

    def make(folder, build):
        made = start(*build, folder)
        made.core = made.dump("heap")
        return made

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(
    params=[STATE_MACHINES, RUNTIME_ASYNC, *(pytest.param(build, marks=slow) for build in OTHER_BUILDS)], ids="-".join
)
def app(request, apps):
    return apps(request.param)


def short_name(frame):
    return frame["method"].split("[")[0].split(".")[-1]


def methods(frames):
    return [frame for frame in frames if frame["kind"] in ("state-machine", "runtime-async")]


def check_stacks(app, stacks):
    by_top = {int(stack["frames"][0]["task"], 16): stack for stack in stacks}
    for scene, names in SCENES.items():
        found = [(short_name(frame), frame["line"]) for frame in methods(by_top[app.objects[scene]]["frames"])]
        assert found == [(name, app.report["lines"].get(name)) for name in names.split()], scene
    assert int(by_top[app.objects["reads"]]["awaiting"]["source"], 16)
    shared = by_top[app.objects["shared"]]["frames"]
    assert [frame["depth"] for frame in shared] == [0, 1, 1, 1, 1, 1]
    assert {"blocked-thread", "callback"} < {frame["kind"] for frame in shared}
    others = [stack for top, stack in by_top.items() if top not in {app.objects[scene] for scene in SCENES}]
    assert sorted(sorted((short_name(f), f["cycle"]) for f in stack["frames"]) for stack in others) in [
        [sorted([("Ping", False), ("Pong", False), (again, True)]), [("Yielded", False)], [("Yields", False)]]
        for again in ("Ping", "Pong")
    ]


def check_all(app, front_end, target):
    stacks, pool, queue, timers, state = front_end.complete(
        target, "dumpasync", "threadpool -ti", "threadpoolqueue", "timerinfo", f"taskstate {app.objects['running']:x}"
    )
    check_stacks(app, stacks["stacks"])
    told = app.report["pool"]
    assert [pool[key] for key in ("min_workers", "max_workers", "workers", "running", "queued")] == [
        told[key] for key in ("min", "max", "total", "running", "queued")
    ]
    assert queue["count"] == told["queued"]
    assert Counter((item["queue"], item["os_id"], item["method"] or item["type"]) for item in queue["items"]) == {
        ("high-priority", None, "Tasks.Pool+Item"): 1,
        ("assignable", None, "Tasks.Pool+Item"): 3,
        ("global", None, "Tasks.Pool.Global(System.Object)"): 100,
        ("global", None, "Tasks.Pool.Typed(Int32)"): 1,
        ("global", None, "Tasks.Pool.Fair()"): 1,
        ("global", None, "Tasks.Pool.Yields"): 1,
        **{("local", worker, "Tasks.Pool.Local()"): 40 for worker in told["workers"]},
    }
    assert timers["count"] == app.report["timers"]
    assert [(row["count"], row["due_ms"], row["period_ms"], row["method"]) for row in timers["statistics"]] == [
        (1, 4000000, None, "Tasks.Pool.Once(System.Object)"),
        (1, 5000000, None, "System.Threading.Tasks.Task+DelayPromise.TimerCallback(System.Object)"),
        (3, 3600000, 7200000, "Tasks.Pool.Tick(System.Object)"),
    ]
    assert state["status"] == "Running"


def test_the_answers_are_the_debuggees_own(cli, app):
    check_all(app, cli, app.pid)
    check_all(app, cli, app.core)
    statuses = app.report["statuses"]
    answers = cli.complete(app.core, *(f"taskstate {app.objects[name]:x}" for name in statuses))
    assert [answer["status"] for answer in answers] == list(statuses.values())
    assert len(set(statuses.values())) == 8


@pytest.mark.parametrize("kind", ["core", pytest.param("pid", marks=slow)])
def test_the_debuggers_answer_alike(debugger, apps, kind):
    app = apps(RUNTIME_ASYNC)
    check_all(app, debugger, getattr(app, kind))


def test_stacks_are_chosen_merged_and_counted(cli, app):
    alone, finished = (f"dumpasync --address {app.objects[name]:x}" for name in ("alone", "finished"))
    fields, merged, counted, *chosen = cli.complete(
        app.core,
        f"dumpasync --address {app.objects['outer1']:x} --fields",
        "dumpasync --coalesce --type Middle",
        "dumpasync --stats --type Branch",
        *(alone, f"{alone} --tasks", finished, f"{finished} --completed"),
    )
    (stack,) = fields["stacks"]
    assert "order 1" in [field.get("value") for field in stack["frames"][-1]["fields"]]
    (stack,) = merged["stacks"]
    assert [(frame["depth"], frame["count"]) for frame in stack["frames"]] == [(depth, 3) for depth in range(4)]
    assert [(row["count"], row["line"]) for row in counted["statistics"]] == [(4, app.report["lines"]["Branch"])]
    assert [len(answer["stacks"]) for answer in chosen] == [0, 1, 0, 1]
    assert chosen[-1]["stacks"][0]["frames"][0]["state"] is None


def test_wrong_usage_is_explained(cli, apps):
    app = apps(STATE_MACHINES)
    cases = {
        "taskstate": "give either a Task",
        "taskstate -v 0x100000000": "32 bits",
        f"taskstate {app.objects['channel']:x}": "not a Task",
        "dumpasync -stats -coalesce": "only one of",
    }
    for command, words in cases.items():
        assert words in cli.answers(app.core, command)[0]["error"]["message"]


@pytest.mark.parametrize("build", [STATE_MACHINES, RUNTIME_ASYNC], ids="-".join)
def test_damage_makes_a_partial_answer(cli, apps, folder, build):
    app = apps(build)
    (timers,) = cli.complete(app.core, "timerinfo")
    core = CoreEditor(app.core, folder / "damaged.core")

    def replace(owner, field, value):
        (held,) = cli.complete(app.core, f"dumpobj {owner:x}.{field}")
        slots = (owner + offset for offset in range(8, 128, 8))
        core.set_pointer(next(slot for slot in slots if core.pointer(slot) == int(held["address"], 16)), value)

    replace(app.objects["void"], "m_continuationObject", 0x1238)
    timer = int(timers["timers"][0]["address"], 16)
    replace(timer, "_timerCallback", timer)
    core.set_pointer(app.objects["urgent"], 0x1238)
    stacks, damaged, queue = cli.answers(core.path, "dumpasync -type Middle", "timerinfo", "threadpoolqueue")
    assert [answer["complete"] for answer in (stacks, damaged, queue)] == [False] * 3
    assert (len(stacks["stacks"]), damaged["count"], queue["count"]) == (3, 5, app.report["pool"]["queued"])


@slow
def test_dotnet_dump_agrees(cli, apps):
    app = apps(STATE_MACHINES)
    commands = ["dumpasync", "threadpool", "timerinfo"]
    theirs = sos.analyze(app.core, commands)
    ours = [cli.run(app.core, command).stdout for command in commands]
    frames = [set(re.findall(r"\w{16} \w{16} \(-?\d+\) \S+", text)) for text in (theirs[0], ours[0])]
    assert len(frames[0]) > 25
    assert frames[0] <= frames[1]
    assert len(sos.labelled(theirs[1])) == 6
    assert {(label, value.strip()) for label, value in sos.labelled(theirs[1]).items()} <= set(
        sos.labelled(ours[1]).items()
    )
    timers = [sorted(re.findall(r"^\([SL]\) 0x.*\|  \w{16}", text, re.MULTILINE)) for text in (theirs[2], ours[2])]
    assert len(timers[0]) == 5
    assert timers[0] == timers[1]


@slow
@pytest.mark.parametrize("build", [STATE_MACHINES, RUNTIME_ASYNC], ids="-".join)
def test_a_chain_can_be_very_deep(cli, folder, build):
    with start(*build, folder, TASKS_DEPTH="100000") as app:
        for answer in cli.complete(app.pid, "dumpasync -type Awaits.Link", "dumpasync -coalesce -type Awaits.Link"):
            (stack,) = answer["stacks"]
            assert [frame["depth"] for frame in stack["frames"]] == list(range(100001))
            assert {frame["line"] for frame in stack["frames"][1:]} == {app.report["lines"]["Link"]}


@slow
def test_a_web_service(cli, folder, major):
    def between_collections(*commands):
        """During a GC the objects are being moved, and the answer says so."""
        for _ in range(20):
            answers = all_commands.answers(cli, service.dump("heap"), commands)
            if not any("a GC is in progress" in warning for warning in answers[0]["warnings"]):
                return answers
        pytest.fail("every dump was taken during a GC")

    with Debuggee(major, folder, paths.SERVICE) as service:
        answers = between_collections("dumpasync -stats", "threadpool -wi", "timerinfo", "dumpasync -f")
    assert [answer["warnings"] for answer in answers] == [[]] * 4
    stats, pool, _, _ = answers
    assert any((row["method"] or "").endswith("SocketConnection.DoReceive") for row in stats["statistics"])
    assert pool["min_workers"] == 24
