"""Every command against what the debuggee reports of itself, and what the compiler made of it."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import paths, runtime_logs
from harness.debuggee import Debuggee

NAMES = {
    "Cold": "Zoo.Tiers.Cold(Int32)",
    "Deep": "Zoo.Outer+Middle+Inner.Deep(Inner, Zoo.Diet)",
    "dynamic": "DynamicClass.Lambda(Int32, System.String, Zoo.Cat, "
    "System.Collections.Generic.List`1<Int32>, Zoo.Bird[])",
    "dynamic_hostile": 'DynamicClass.Odd\x1b[31m"name"\n<b>(Int32)',
    "emit": "Made.Up+Nested.Answer(Zoo.Cat, Made.Up)",
    "emit_collectible": "Made.Up+Nested.Answer(Zoo.Cat, Made.Up)",
    "from_bytes": "Plugins.Entry.Run(Int32)",
    "collectible": "Plugins.Entry.Run(Int32)",
}


def test_method_descs_and_entry_points(front_end, zoo, target):
    methods = zoo.report["methods"]
    commands = [f"dumpmd {method['method_desc']:x}" for method in methods.values()]
    entries = " ".join(f"{method['entry']:x}" for method in methods.values())
    *dumps, lookups = front_end.complete(target, *commands, f"ip2md {entries}")
    for (label, method), dump, result in zip(methods.items(), dumps, lookups["results"], strict=True):
        assert int(dump["method_desc"], 16) == method["method_desc"]
        assert int(dump["token"], 16) == (method["token"] or 0x06000000)
        assert method["method_table"] in (None, int(dump["mt"], 16))
        assert f".{method['name']}" in dump["method"]
        assert dump["method"] == NAMES.get(label, dump["method"])
        # A method that will never be compiled again may be called directly.
        assert result.get("stub", "").endswith("precode") or result["start"] == dump["code"], label
        assert (result["method"], result["start"]) == (dump["method"], hex(method["entry"])), label


def test_method_descs_of_collected_methods(cli, zoo, target):
    """The runtime may have given one to a new method since."""
    answers = [cli.answers(target, f"dumpmd {address:x}")[0] for address in zoo.report["garbage"]]
    reused = [answer for answer in answers if answer["complete"]]
    assert all(answer["method"].startswith("DynamicClass.InvokeStub_") for answer in reused)
    assert sum("was collected" in answer["error"]["message"] for answer in answers if answer not in reused) >= 7


def test_a_dynamic_class_lists_only_its_living_methods(cli, zoo, target):
    table = cli.complete(target, f"dumpmd {zoo.method('dynamic')['method_desc']:x}")[0]["mt"]
    names = [each["method"] for each in cli.complete(target, f"dumpmt -md {table}")[0]["methods"]]
    assert sorted(name for name in names if "Kept" in name or "Garbage" in name) == [
        f"DynamicClass.Kept{i}()" for i in range(8)
    ]


def test_versions_of_a_hot_method(front_end, zoo, target):
    bodies = [runtime_logs.body_of(zoo, "Tiers::Hot", tier) for tier in ("tier0", "tier0-instrumented", "tier1")]
    expected = [
        {"start": hex(body.start), "tier": body.tier, "active": body is bodies[-1], "il_version": 0} for body in bodies
    ]
    hot, never_called = (f"dumpmd {zoo.method(label)['method_desc']:x}" for label in ("Hot", "NeverCalled"))
    lookup, dump, idle = front_end.complete(target, f"ip2md {bodies[0].start:x}", hot, never_called)
    assert lookup["results"][0]["versions"] == dump["versions"] == expected
    assert dump["code"] == hex(bodies[-1].start)
    assert (idle["versions"], idle["code"]) == ([], None)


def test_types(front_end, zoo, target):
    types = zoo.report["types"]
    answers = front_end.complete(target, *(f"dumpmt {each['method_table']:x}" for each in types.values()))
    for (name, reported), answer in zip(types.items(), answers, strict=True):
        # Reflection's ToString leaves out the arguments' assemblies, and shows a definition's parameters.
        plain = re.sub(r", [\w.]+\]", "", answer["name"]).replace("[[", "[").replace(",[", ",")
        assert plain == name.removesuffix("[T]")
        assert int(answer["token"], 16) == reported["token"]
        # To the runtime, unlike to reflection, an interface derives from Object.
        parent = types["System.Object"]["method_table"] if name == "Zoo.IAnimal" else reported["parent"]
        assert int(answer["parent"] or "0", 16) == (parent or 0)


def test_name2ee(front_end, zoo, target):
    types = zoo.report["types"]
    expected = {
        "Zoo.dll!Zoo.Tiers.Hot": [zoo.method("Hot")["method_desc"]],
        "zoo Zoo.Cat": [types["Zoo.Cat"]["method_table"]],
        "*!Zoo.Outer+Middle+Inner.Deep": [zoo.method("Deep")["method_desc"]],
        "Zoo!Zoo.Outer/Middle/Inner": [types["Zoo.Outer+Middle+Inner"]["method_table"]],
        "Zoo.Cage": [types["Zoo.Cage`1[T]"]["method_table"]],
        "System.Private.CoreLib!System.String": [types["System.String"]["method_table"]],
        "Emitted!Made.Up+Nested.Answer": [zoo.method("emit")["method_desc"]],
        "Plugin!Plugins.Entry.Run": [
            zoo.method(each)["method_desc"] for each in ("from_bytes", "collectible", "precompiled", "debug")
        ],
        "Zoo!Zoo.NeverLoaded": [0],
        "Zoo!Zoo.NeverLoaded.Overloaded": [0, 0],
    }
    answers = front_end.complete(target, *(f"name2ee {name}" for name in expected))
    found = [
        [int(each.get("mt") or each.get("method_desc") or "0", 16) for each in answer["results"]] for answer in answers
    ]
    assert found == list(expected.values())
    *_, newest = (body for body in runtime_logs.live_bodies(zoo) if "Tiers::Hot" in body.description)
    assert int(answers[0]["results"][0]["code"], 16) == newest.start


def test_modules(front_end, zoo, target):
    everything, filtered = front_end.complete(target, "clrmodules", "clrmodules -n ^emitted")
    listed = [
        (each["assembly"], each["path"] or "", each["dynamic"], each["collectible"]) for each in everything["modules"]
    ]
    reported = [tuple(each.values()) for each in zoo.report["assemblies"]]
    # The debuggee loads more of the framework after its report.
    assert listed[: len(reported)] == reported
    assert {Path(path).parent for _, path, _, _ in listed[len(reported) :]} <= {paths.framework(zoo.version)}
    assert [each["name"] for each in filtered["modules"]] == ["Emitted", "EmittedCollectible"]


def test_runtime_identity(front_end, zoo, target):
    library = paths.framework(zoo.version) / "libcoreclr.so"
    notes = subprocess.run(["readelf", "-n", library], capture_output=True, text=True, check=True).stdout
    version, info = front_end.complete(target, "eeversion", "clrinfo")
    assert (version["version"], version["gc"]) == (zoo.report["version"], "workstation")
    assert info["runtime"]["build_id"] == re.search(r"Build ID: (\w+)", notes)[1]
    assert info["runtime"]["path"] == str(library)
    assert (info["target"]["pid"], info["target"]["current_thread"]) == (zoo.pid, zoo.pid)
    is_ten = zoo.version.startswith("10.")
    features = {each["name"]: each for each in info["features"]}
    off = {name for name, each in features.items() if not each["on"]}
    assert off == {"interpreter", "edited-metadata" if is_ten else "call-counting-table"}
    assert all(features[name]["reason"] for name in off)
    assert features["code-heaps"]["supplement"] == is_ten


def test_runtime_async(cli, folder):
    """The perf map shows each method's result: a task, or what the task would hold."""
    with Debuggee(paths.NET11, folder, app=paths.RUNTIME_ASYNC) as app:
        names = (
            "Task`1<int32> [RuntimeAsync] RuntimeAsync.Program::Awaits",
            "int32 [RuntimeAsync] RuntimeAsync.Program::Awaits",
            "int32 [RuntimeAsync] RuntimeAsync.Program::ReturnsTask",
            "Program::Main",
        )
        thunk, body, _, _ = starts = [runtime_logs.body_of(app, name).start for name in names]
        assert [result.get("async") for result in cli.look_up(app.pid, starts)] == ["thunk", "body", "thunk", None]
        found = cli.complete(app.pid, "name2ee RuntimeAsync.Program.Awaits")[0]["results"]
    assert [(each["async"], each["code"]) for each in found] == [("thunk", hex(thunk)), ("body", hex(body))]


def test_server_gc(cli, version, folder):
    with Debuggee(
        version, folder, DOTNET_gcServer="1", DOTNET_GCHeapCount="2", DOTNET_GCDynamicAdaptationMode="0"
    ) as zoo:
        answer = cli.complete(zoo.pid, "eeversion")[0]
        heaps = [
            path for path in Path(f"/proc/{zoo.pid}/task").glob("*/comm") if path.read_text().startswith(".NET Server")
        ]
    assert (answer["gc"], answer["gc_heaps"]) == ("server", len(heaps))


def test_heap_kinds(cli, zoo, target):
    heaps = {heap["address"]: heap for heap in cli.complete(target, "codeheaps")[0]["heaps"]}
    expected = {
        "Cold": ("loader", False),
        "dynamic": ("host", True),
        "emit_collectible": ("loader", True),
        "collectible": ("loader", True),
    }
    for label, kind in expected.items():
        code = int(cli.complete(target, f"dumpmd {zoo.method(label)['method_desc']:x}")[0]["code"], 16)
        heap = heaps[cli.look_up(target, [code])[0]["heap"]]
        assert (heap["kind"], heap["collectible"]) == kind
        for wanted in (heap["address"], hex(code)):
            only = cli.complete(target, f"codeheaps -methods {wanted}")[0]
            assert (only["heaps"], len(only["bodies"])) == ([heap], heap["methods"])


def test_committed_bytes_are_those_that_the_kernel_maps(cli, zoo):
    lines = [line.split() for line in Path(f"/proc/{zoo.pid}/maps").read_text().splitlines()]
    executable = [[int(end, 16) for end in fields[0].split("-")] for fields in lines if "x" in fields[1]]
    for heap in cli.complete(zoo.pid, "codeheaps")[0]["heaps"]:
        start, end = int(heap["start"], 16), int(heap["end"], 16)
        assert heap["committed"] == sum(max(0, min(end, high) - max(start, low)) for low, high in executable)


def test_used_bytes_of_a_host_heap_are_its_live_blocks(cli, zoo):
    """Each block begins with its heap, or a link if it is free, and then its size."""
    (heap,) = (each for each in cli.complete(zoo.pid, "codeheaps")[0]["heaps"] if each["kind"] == "host")
    used, block = 0, int(heap["base"], 16)
    with open(f"/proc/{zoo.pid}/mem", "rb", buffering=0) as memory:
        while block < int(heap["current"], 16):
            memory.seek(block)
            owner, size = struct.unpack("<QQ", memory.read(16))
            assert size
            used += size if owner == int(heap["address"], 16) else 0
            block += size
    assert heap["used"] == used


def test_funclets_of_jit_code(cli, zoo, target):
    body = runtime_logs.body_of(zoo, "Tiers::WithFunclets")
    results = cli.look_up(target, range(body.start, body.start + body.size))
    assert {result["method"] for result in results} == {"Zoo.Tiers.WithFunclets(System.String)"}
    starts = [int(result.get("funclet_start", "0"), 16) for result in results]
    # The source has a filter, its handler and a finally.
    assert (starts, len(set(starts) - {0}), starts[0]) == (sorted(starts), 3, 0)


def test_every_byte_of_a_split_ready_to_run_image(cli, zoo, target):
    image = paths.precompiled_plugin(zoo.version)
    symbols = runtime_logs.compiler_map(image)
    base = next(
        int(each["base"], 16) for each in cli.complete(target, "clrmodules")[0]["modules"] if each["path"] == str(image)
    )

    def bytes_of(symbol):
        offset, size = symbols[symbol]
        return cli.look_up(target, range(base + offset, base + offset + size))

    for name in ("Run", "Guarded", "Rarely"):
        hot, cold = (f"{prefix}Plugin_Plugins_Entry__{name}" for prefix in ("", "__coldcode_"))
        results = bytes_of(hot) + (bytes_of(cold) if cold in symbols else [])
        expected = (
            f"Plugins.Entry.{name}(Int32)",
            hex(base + symbols[hot][0]),
            symbols[hot][1],
            symbols.get(cold, (0, 0))[1],
        )
        assert {(each["method"], each["start"], each["size"], each.get("cold_size", 0)) for each in results} == {
            expected
        }
        assert [each["offset"] for each in results] == list(range(len(results)))
    # The catch and the finally are what is cold.
    assert len({each["funclet_start"] for each in bytes_of("__coldcode_Plugin_Plugins_Entry__Guarded")}) == 2
    assert {(each["kind"], each["method"]) for each in bytes_of("Plugin_Plugins_Entry__Unused")} == {
        ("unprepared", None)
    }
    assert {each["kind"] for each in bytes_of("ILMethod_Plugin_Plugins_Entry__Run")} == {"gap"}
    thunk = next(
        name
        for name in symbols
        if "DelayLoadHelper" in name and "MethodCall" in name and not name.startswith("DelayLoadHelperImport")
    )
    assert {each["stub"] for each in bytes_of(thunk)} == {"call-thunk"}


def test_composite_image(cli, version, folder):
    app = shutil.copytree(paths.IDLE.parent, folder / "app")
    compiler = paths.DEPS / "crossgen2" / version / "crossgen2"
    options = ["-O", "--composite", "--map", "-o", app / "Both.r2r.dll", "-r", f"{paths.framework(version)}/*.dll"]
    subprocess.run([compiler, paths.IDLE, paths.ZOO.with_name("Plugin.dll"), *options], check=True, capture_output=True)
    symbols = runtime_logs.compiler_map(app / "Both.r2r.dll")
    with Debuggee(version, folder, app=app / "Idle.dll") as idle:
        (main,) = (body for body in runtime_logs.precompiled_bodies(idle) if body.name == "<Main>$")
        unused = main.start - symbols["Idle_Program___Main__"][0] + symbols["Plugin_Plugins_Entry__Unused"][0]
        prepared, unprepared = cli.look_up(idle.pid, [main.start + 1, unused])
    assert (prepared["method"], prepared["size"]) == ("Program.<Main>$(System.String[])", main.size)
    assert (prepared["module"], unprepared["kind"], unprepared["module"]) == ("Idle.dll", "unprepared", None)


def test_call_counting_stub(cli, version, folder):
    """A method that was called once, a while ago, is reached through a stub that counts its calls."""
    with Debuggee(version, folder, DOTNET_TC_DeleteCallCountingStubsAfter="0") as zoo:
        zoo.settle()
        with open(f"/proc/{zoo.pid}/mem", "rb", buffering=0) as memory:
            # The precode begins with jmp [rip + offset].
            precode = zoo.method("Cold")["entry"]
            memory.seek(precode)
            opcode, offset = struct.unpack("<Hi", memory.read(6))
            assert opcode == 0x25FF
            memory.seek(precode + 6 + offset)
            (stub,) = struct.unpack("<Q", memory.read(8))
        for result in cli.look_up(zoo.pid, [stub, stub + 10]) + cli.look_up(zoo.dump("heap"), [stub]):
            assert (result["stub"], result["method"], result["start"]) == ("call-counting", NAMES["Cold"], hex(stub))


@pytest.mark.parametrize("address", [0, 1, 0x7FFF_FFFF_F000, 0xFFFF_FFFF_FFFF_FFFF])
def test_unmapped_address_gets_a_plain_answer(cli, zoo10, address):
    result = cli.look_up(zoo10.pid, [address])[0]
    assert (result["kind"], result["method"], result["start"]) == ("unmapped", None, None)


def test_native_address_gets_a_plain_answer(front_end, zoo, target):
    result = front_end.complete(target, "ip2md $pc")[0]["results"][0]
    assert (result["kind"], result["method"], Path(result["mapping"]).name) == ("native", None, paths.libc_file())
