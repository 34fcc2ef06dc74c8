"""ip2md and codeheaps against the runtime's own log of the code that it made."""

import itertools
import re

import pytest
from harness import paths, runtime_logs
from harness.debuggee import Debuggee

STUB_KINDS = {
    "FixupPrecode": "fixup-precode",
    "PInvokeImportPrecode": "pinvoke-precode",
    "StubPrecode": "stub-precode",
    "UMEntryThunk": "reverse-pinvoke-precode",
    "DynamicHelper": "dynamic-helper",
    "GenerateDispatchStub": "interface-dispatch",
    "GenerateResolveStub": "interface-resolve",
    "GenerateLookupStub": "interface-lookup",
    "GenerateVTableCallStub": "vtable-call",
    "DelegateShuffleThunk": "shuffle-thunk",
    "emitBackToBackJump": "jump",
    "UnboxingStub": "wrapper",
    "InstantiatingStub": "wrapper",
}


def check_bodies(bodies, results):
    probes = [(body, address) for body in bodies for address in body.probes]
    for (body, address), result in zip(probes, results, strict=True):
        found = (result["start"], result["offset"], result.get("size"), result.get("tier"))
        assert found == (hex(body.start), address - body.start, body.size, body.tier), (body, result)
        owner = body.owner if body.owner != "dynamicClass" else ("DynamicClass.", "ILStubClass.")
        assert result["method"].startswith(owner), (body, result)
        assert f".{body.name}(" in result["method"] or f".{body.name}[[" in result["method"], (body, result)


def check_whole_process(front_end, target, zoo):
    logged = runtime_logs.live_bodies(zoo)
    bodies = [body for body in logged if not body.may_be_collected]
    assert len(bodies) > 70
    addresses = "".join(f"{address:x}\n" for body in bodies for address in body.probes)
    lookups, heaps = front_end.complete(target, "ip2md -", "codeheaps -methods", stdin=addresses)
    check_bodies(bodies, lookups["results"])

    listed = {(int(body["start"], 16), body["size"], body["tier"]) for body in heaps["bodies"]}
    assert {(body.start, body.size, body.tier) for body in bodies} - listed == set()
    assert listed - {(body.start, body.size, body.tier) for body in logged} == set()
    for heap in heaps["heaps"]:
        inside = [size for start, size, _ in listed if int(heap["start"], 16) <= start < int(heap["end"], 16)]
        assert heap["methods"] == len(inside)
        assert sum(inside) < heap["used"] <= heap["committed"] <= heap["reserved"]
    assert heaps["totals"]["methods"] == len(listed) == len(heaps["bodies"])
    return {body.tier for body in bodies}


def test_every_live_body(front_end, zoo, target):
    tiers = check_whole_process(front_end, target, zoo)
    assert tiers == set(runtime_logs.TIERS.values()) - {"readytorun"}


@pytest.mark.parametrize("version", [paths.NET10, paths.NET11])
@pytest.mark.parametrize(
    "setting",
    [
        "DOTNET_TieredCompilation=0",
        "DOTNET_ReadyToRun=0",
        "DOTNET_TC_QuickJit=0",
        "DOTNET_TC_QuickJitForLoops=0",
        "DOTNET_TieredPGO=0",
        "DOTNET_EnableWriteXorExecute=0",
    ],
)
@pytest.mark.slow
def test_every_live_body_under_other_settings(cli, version, setting, folder):
    with Debuggee(version, folder, **dict([setting.split("=")])) as zoo:
        zoo.settle()
        check_whole_process(cli, zoo.pid, zoo)


@pytest.mark.slow
def test_text_perf_map(cli, version, folder):
    with Debuggee(version, folder) as zoo:
        zoo.settle()
        bodies = [body for body in runtime_logs.live_bodies(zoo) if not body.may_be_collected]
        check_bodies(bodies, cli.look_up(zoo.pid, [address for body in bodies for address in body.probes]))
        zoo.send("exit")
        assert zoo.process.wait() == 0
    entries = re.findall(rb"0x([0-9a-f]{12}) ([0-9a-f]+) ", (folder / f"perf-{zoo.pid}.map").read_bytes())
    as_text = {(int(start, 16), int(size, 16)) for start, size in entries}
    as_binary = {(body.start, body.size): body for body in runtime_logs.perf_map(zoo)}
    assert as_text <= set(as_binary)
    assert [body for place, body in as_binary.items() if place not in as_text and body.description.isascii()] == []


@pytest.mark.slow
def test_heaps_that_overflow(cli, version, folder):
    with Debuggee(version, folder) as zoo:
        before = cli.complete(zoo.pid, "codeheaps")[0]["totals"]["heaps"]
        assert zoo.ask("bulk=12000") == "bulk"
        zoo.settle()
        check_whole_process(cli, zoo.pid, zoo)
        assert cli.complete(zoo.pid, "codeheaps")[0]["totals"]["heaps"] > before


def test_every_prepared_ready_to_run_method(front_end, zoo, target):
    bodies = runtime_logs.precompiled_bodies(zoo)
    assert len(bodies) > 1000
    results = front_end.look_up(target, [address for body in bodies for address in body.probes])
    check_bodies(bodies, results)
    assert {result["kind"] for result in results} == {"readytorun"}


def test_bytes_between_methods_belong_to_none(cli, zoo, target):
    bodies = [body for body in runtime_logs.live_bodies(zoo) if not body.may_be_collected]
    # A pointer to its header precedes every method, so neither neighbour of a body is code.
    results = cli.look_up(target, [address for body in bodies for address in (body.start - 1, body.start + body.size)])
    assert {result["method"] for result in results} == {None}
    assert {result["start"] for result in results} == {None}


def test_collected_methods_are_gone(cli, zoo, target):
    entries = runtime_logs.perf_map(zoo)
    garbage = [body for body in entries if not body.is_stub and body.name.startswith("Garbage")]
    assert len(garbage) == 8
    for body, result in zip(garbage, cli.look_up(target, [body.start for body in garbage]), strict=True):
        successors = [later.name for later in entries[entries.index(body) + 1 :] if later.start == body.start]
        assert result["kind"] == "gap" or f".{successors[-1]}(" in result["method"]


def collected_jumps(cli, target, entries):
    """A dynamic method's own jump stub is logged just before it, and goes when it does."""
    return [
        jump
        for jump, body in itertools.pairwise(entries)
        if jump.description.endswith("Jump>") and not body.is_stub and body.may_be_collected
        if body.name not in (cli.look_up(target, [body.start])[0]["method"] or "")
    ]


def check_stubs(cli, target, zoo, left_out):
    entries = runtime_logs.perf_map(zoo)
    gone = collected_jumps(cli, target, entries)
    logged = [
        (body, re.search(r"<(\w+)>$", body.description)[1]) for body in entries if body.is_stub and body not in gone
    ]
    stubs = [(body, STUB_KINDS[kind]) for body, kind in logged if kind not in (*left_out, "JIT_CopiedWriteBarriers")]
    assert {kind for _, kind in stubs} | {"stub-precode", "dynamic-helper", "jump"} == set(STUB_KINDS.values())
    results = cli.look_up(target, [address for body, _ in stubs for address in body.probes])
    for (body, kind), result in zip([stub for stub in stubs for _ in stub[0].probes], results, strict=True):
        assert (result["kind"], result["stub"]) == ("stub", kind)
        if "precode" in kind or result["start"]:
            assert (result["start"], result["size"]) == (hex(body.start), body.size)
        if kind in ("wrapper", "pinvoke-precode"):
            assert result["method"]
    assert "Zoo.Bird.Legs()" in {result["method"] for result in results if result["stub"] == "wrapper"}
    assert not [result for result in results if "DynamicClass.Garbage" in (result["method"] or "")]
    return {result["stub"] for result in results}


def test_every_stub(cli, zoo, target):
    # Under W^X the runtime logs a dynamic helper at the address of its writable alias.
    check_stubs(cli, target, zoo, ["DynamicHelper"])


def test_every_stub_without_write_xor_execute(cli, version, folder):
    with Debuggee(version, folder, DOTNET_EnableWriteXorExecute="0") as zoo:
        zoo.settle()
        assert "dynamic-helper" in check_stubs(cli, zoo.pid, zoo, [])
