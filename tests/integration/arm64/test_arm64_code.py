"""Code, methods, types and IL, against the runtime's log of its code and the debuggee's report."""

import json
import struct
from pathlib import Path

import pytest
import test_against_debuggee as by_report
import test_against_perf_map as by_log
import test_il
from harness import paths, runtime_logs

pytestmark = pytest.mark.arm64

test_every_live_body = by_log.test_every_live_body
test_every_prepared_ready_to_run_method = by_log.test_every_prepared_ready_to_run_method
test_bytes_between_methods_belong_to_none = by_log.test_bytes_between_methods_belong_to_none
test_collected_methods_are_gone = by_log.test_collected_methods_are_gone
test_every_stub = by_log.test_every_stub
test_method_descs_and_entry_points = by_report.test_method_descs_and_entry_points
test_method_descs_of_collected_methods = by_report.test_method_descs_of_collected_methods
test_a_dynamic_class_lists_only_its_living_methods = by_report.test_a_dynamic_class_lists_only_its_living_methods
test_types = by_report.test_types
test_name2ee = by_report.test_name2ee
test_heap_kinds = by_report.test_heap_kinds
test_funclets_of_jit_code = by_report.test_funclets_of_jit_code
test_native_address_gets_a_plain_answer = by_report.test_native_address_gets_a_plain_answer
test_emitted_il = test_il.test_emitted_il
test_methods_without_il_say_why = test_il.test_methods_without_il_say_why


@pytest.fixture
def app(arm64):
    app = arm64(paths.NET11, "il")
    app.il = json.loads((app.folder / "il.json").read_text())
    app.samples = {method["name"]: method for method in app.il["samples"]}
    return app


@pytest.fixture
def stubs(arm64, version):
    return arm64(version, "stubs-16k")


def test_modules(front_end, zoo, target):
    (answer,) = front_end.complete(target, "clrmodules")
    listed = [
        (each["assembly"], each["path"] or "", each["dynamic"], each["collectible"]) for each in answer["modules"]
    ]
    reported = [tuple(each.values()) for each in zoo.report["assemblies"]]
    assert listed[: len(reported)] == reported
    assert {zoo.on_host(path).parent for _, path, _, _ in listed[len(reported) :]} <= {zoo.framework}


def test_versions_of_a_hot_method(front_end, zoo, target):
    """How far it climbs before the dump depends on the speed of the emulator."""
    bodies = [body for body in runtime_logs.live_bodies(zoo) if "Tiers::Hot" in body.description]
    assert len(bodies) > 1
    (dump,) = front_end.complete(target, f"dumpmd {zoo.method('Hot')['method_desc']:x}")
    assert dump["versions"] == [
        {"start": hex(body.start), "tier": body.tier, "active": body is bodies[-1], "il_version": 0} for body in bodies
    ]


def test_code_and_stubs_without_write_xor_execute(cli, stubs):
    by_log.check_whole_process(cli, stubs.core, stubs)
    by_log.test_every_prepared_ready_to_run_method(cli, stubs, stubs.core)
    assert "dynamic-helper" in by_log.check_stubs(cli, stubs.core, stubs, [])


def test_call_counting_stub(cli, stubs):
    # The precode begins with ldr x11, CELL.
    precode = stubs.method("Cold")["entry"]
    (load,) = struct.unpack("<I", stubs.reader.read(precode, 4))
    assert load & 0xFF00001F == 0x5800000B
    stub = stubs.reader.pointer(precode + 4 * (load >> 5 & 0x7FFFF))
    # A page is filled with copies of one stub.
    code = stubs.reader.read(stub, 128)
    size = code.index(code[:16], 4)
    for result in cli.look_up(stubs.core, [stub, stub + size - 1]):
        assert (result["stub"], result["start"], result["size"]) == ("call-counting", hex(stub), size)
        assert result["method"] == by_report.NAMES["Cold"]


def test_committed_bytes_are_those_that_the_kernel_maps(cli, zoo):
    executable = [each for each in zoo.mappings() if "x" in each.permissions]
    for heap in cli.complete(zoo.core, "codeheaps")[0]["heaps"]:
        start, end = int(heap["start"], 16), int(heap["end"], 16)
        assert heap["committed"] == sum(max(0, min(end, each.end) - max(start, each.start)) for each in executable)


def test_used_bytes_of_a_host_heap_are_its_live_blocks(cli, zoo):
    (heap,) = (each for each in cli.complete(zoo.core, "codeheaps")[0]["heaps"] if each["kind"] == "host")
    used, block = 0, int(heap["base"], 16)
    while block < int(heap["current"], 16):
        owner, size = struct.unpack("<QQ", zoo.reader.read(block, 16))
        assert size
        used += size if owner == int(heap["address"], 16) else 0
        block += size
    assert heap["used"] == used > 0


def test_every_byte_of_a_ready_to_run_image(cli, zoo, target):
    image = Path(f"/app/precompiled-{zoo.version}/Plugin.dll")
    symbols = runtime_logs.compiler_map(zoo.on_host(image))
    modules = cli.complete(target, "clrmodules")[0]["modules"]
    base = next(int(each["base"], 16) for each in modules if each["path"] == str(image))

    def bytes_of(name):
        offset, size = symbols[f"Plugin_Plugins_Entry__{name}"]
        return cli.look_up(target, range(base + offset, base + offset + size))

    for name in ("Run", "Guarded", "Rarely"):
        offset, size = symbols[f"Plugin_Plugins_Entry__{name}"]
        assert [(each["method"], each["start"], each["size"], each["offset"]) for each in bytes_of(name)] == [
            (f"Plugins.Entry.{name}(Int32)", hex(base + offset), size, i) for i in range(size)
        ]
    assert len({each.get("funclet_start") for each in bytes_of("Guarded")} - {None}) == 2
    assert {(each["kind"], each["method"]) for each in bytes_of("Unused")} == {("unprepared", None)}


def test_il_is_what_reflection_says(cli, app):
    assert len(app.il["library"]) > 800
    test_il.check_listings(
        cli, app.core, [each for part in ("samples", "instances", "plugins", "library") for each in app.il[part]]
    )


def test_handlers_are_those_of_the_il_and_begin_funclets(front_end, app):
    guarded = next(each for each in app.il["plugins"] if each["name"] == "Guarded")
    precompiled = next(body for body in runtime_logs.precompiled_bodies(app) if "Entry::Guarded" in body.description)
    cases = [
        (runtime_logs.body_of(app, "IlSamples::Nested", "osr"), app.samples["Nested"]),
        (runtime_logs.body_of(app, "IlSamples::Nested", "tier0"), app.samples["Nested"]),
        (runtime_logs.body_of(app, "dynamicClass::Guarded("), app.il["emitted"][0]),
        (precompiled, guarded),
    ]
    answers = front_end.complete(app.core, *(f"ehinfo {body.probes[1]:x}" for body, _ in cases))
    assert [(int(answer["start"], 16), test_il.caught(answer["clauses"])) for answer in answers] == [
        (body.start, test_il.caught(method["clauses"])) for body, method in cases
    ]
    clauses = [each for answer in answers for each in answer["clauses"]]
    starts = [each[part]["start"] for each in clauses for part in each.keys() & {"handler", "filter"}]
    sites = front_end.look_up(app.core, [int(start, 16) for start in starts])
    assert [site["funclet_start"] for site in sites] == starts


def test_clru_names_the_callees_of_the_source(debugger, zoo):
    body = runtime_logs.body_of(zoo, "Tiers::RunAll")
    precompiled = next(body for body in runtime_logs.precompiled_bodies(zoo) if "Entry::Run(" in body.description)
    jitted, prepared = debugger.complete(zoo.dump("full"), f"clru {body.start:x}", f"clru {precompiled.start:x}")
    assert [each["size"] for each in jitted["instructions"]] == [4] * (body.size // 4)

    def callees(answer, prefix):
        calls = [each for each in answer["instructions"] if (each["target"] or "").startswith(prefix)]
        assert {each["text"].split()[0] for each in calls} <= {"bl", "blr", "b", "br"}
        return [each["target"].removeprefix(prefix).partition("(")[0] for each in calls]

    in_order = "Cold AlwaysOptimized NeverOptimized WithFunclets LongLoop SkipsTier0 Length Sort Hot WaitForQuietJit"
    assert callees(jitted, "Zoo.Tiers.") == in_order.split()
    # Until the runtime has a callee's final code, its cell leads to a thunk.
    first, second = (each["target"] for each in prepared["instructions"] if each["text"].startswith("blr"))
    assert first in ("[call-thunk stub]", "Plugins.Entry.Guarded(Int32)")
    assert second in ("[call-thunk stub]", "Plugins.Entry.Rarely(Int32)")
