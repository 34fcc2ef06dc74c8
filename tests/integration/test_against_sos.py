"""Names, layouts and labels against dotnet-dump on the same dump.

The dump is a full one: on .NET 10 dotnet-dump dies when it names a dynamic method in a heap dump.
"""

import re

import pytest
from harness import runtime_logs, sos

SOS_TIERS = {
    "QuickJitted": "tier0",
    "QuickJitted + Instrumented": "tier0-instrumented",
    "OptimizedTier1 + Instrumented": "tier1-instrumented",
    "OptimizedTier1OSR": "osr",
    "OptimizedTier1": "tier1",
    "Optimized": "optimized",
    "MinOptJitted": "minopts",
    "ReadyToRun": "readytorun",
}


def as_sos_prints(name):
    """SOS drops what is not ASCII."""
    return name.encode("ascii", "ignore").decode()


def same_labels(ours, theirs, labels):
    ours, theirs = sos.labelled(ours), sos.labelled(theirs)
    assert {label: ours.get(label, "").lower() for label in labels} == {
        label: theirs.get(label, "").lower() for label in labels
    }


def test_ip2md(cli, zoo):
    core = zoo.targets["full"]
    bodies = [
        body
        for body in runtime_logs.live_bodies(zoo) + runtime_logs.precompiled_bodies(zoo)
        if body.name.isprintable() and not body.may_be_collected
    ]
    addresses = [body.probes[1] for body in bodies]
    theirs = sos.analyze(core, [f"ip2md {address:x}" for address in addresses])
    texts = cli(core, "ip2md", *(f"{address:x}" for address in addresses)).stdout.split("\n\n")
    for body, result, text, output in zip(bodies, cli.look_up(core, addresses), texts, theirs, strict=True):
        labels = sos.labelled(output)
        assert as_sos_prints(result["method"]) == labels["Method Name"], body
        same_labels(
            text, output, ["MethodDesc", "Class", "MethodTable", "mdToken", "Module", "IsJitted", "Current CodeAddr"]
        )
        versions = {
            int(start, 16): tier for start, tier in re.findall(r"CodeAddr: +(\w+) +\((.*)\)", output) if int(start, 16)
        }
        assert {int(each["start"], 16) for each in result["versions"]} == set(versions), body
        for each in result["versions"]:
            tier = versions[int(each["start"], 16)]
            assert tier == "Unknown Tier" or SOS_TIERS[tier] == each["tier"], body
    assert len(bodies) > 1000


def loaded_types(cli, core):
    modules = [each["address"] for each in cli.complete(core, "clrmodules")[0]["modules"]]
    listings = sos.analyze(core, ["dumpheap -stat", *(f"dumpmodule -mt {module}" for module in modules)])
    return {int(address, 16) for address in re.findall(r"^ *([0-9a-fA-F]{12,16}) ", "".join(listings), re.MULTILINE)}


@pytest.mark.slow
def test_dumpmt_of_every_loaded_type(cli, zoo):
    core = zoo.targets["full"]
    tables = sorted(loaded_types(cli, core) | {each["method_table"] for each in zoo.report["types"].values()})
    commands = [f"dumpmt -md {table:x}" for table in tables]
    theirs = sos.analyze(core, commands)
    texts = re.split(
        r"(?m)^(?=No search folder)", cli(core, stdin="".join(f"{each}\nsetclrpath\n" for each in commands)).stdout
    )
    methods = 0
    for answer, text, output in zip(cli.complete(core, *commands), texts[:-1], theirs, strict=True):
        if answer["name"] == "Free":
            assert "Free MethodTable" in output
            continue
        # SOS takes a collectible Reflection.Emit type for an unloaded one.
        is_emitted = answer["name"].startswith("Made.Up")
        assert sos.labelled(output)["Name"] in (answer["name"], "<Unloaded Type>" if is_emitted else None)
        if answer["name"] == "System.String":
            # SOS leaves the terminator out, so that its base size is not the one that objects have.
            output = re.sub(r"(BaseSize: +)0x14", r"\g<1>0x16", output)
        same_labels(
            text,
            output,
            [
                "Canonical",
                "Module",
                "mdToken",
                "BaseSize",
                "ComponentSize",
                "Has GC Pointers",
                "Number of Methods",
                "Number of IFaces in IFaceMap",
            ],
        )
        rows = re.findall(r"^(\w{16}) (\w{16}) +(\w+) (\w{16}) (.*)$", output, re.MULTILINE)
        expected = [
            (int(entry, 16), int(method, 16), jit, int(slot, 16), name) for entry, method, jit, slot, name in rows
        ]
        found = [
            (
                int(each["entry"], 16),
                int(each["method_desc"], 16),
                each["jit"],
                each["slot"],
                as_sos_prints(each["method"]),
            )
            for each in answer["methods"]
        ]
        for ours, row in zip(found, expected, strict=True):
            assert ours == row
        methods += len(found)
    assert methods > 15000


def test_code_heaps(cli, zoo):
    core = zoo.targets["heap"]
    output = sos.analyze(core, ["eeheap -loader"])[0]
    answer = cli.complete(core, "codeheaps")[0]
    assert [int(each["address"], 16) for each in answer["managers"]] == [int(sos.labelled(output)["JIT Manager"], 16)]
    rows = re.findall(r"(Loader|Host)CodeHeap: +(\w+)\((\w+):(\w+)\)", output)
    expected = {
        (kind.lower(), int(start, 16), int(reserved, 16), int(committed, 16))
        for kind, start, reserved, committed in rows
    }
    # For a host heap SOS gives the committed size twice.
    found = {
        (
            each["kind"],
            int(each["start"], 16),
            each["reserved" if each["kind"] == "loader" else "committed"],
            each["committed"],
        )
        for each in answer["heaps"]
    }
    assert found == expected
    assert len(found) == len(answer["heaps"]) >= 4


def test_modules_and_version(cli, zoo):
    core = zoo.targets["full"]
    modules, version = sos.analyze(core, ["clrmodules", "eeversion"])
    rows = re.findall(r"^(\w{16}) (\w{8}) (.*)$", modules, re.MULTILINE)
    ours = re.findall(r"^(\w{16}) (\w{8}) (.*)$", cli(core, "clrmodules").stdout, re.MULTILINE)
    assert len(rows) > 10
    assert sorted(base.lower() for base, _, _ in rows) == sorted(base for base, _, _ in ours)
    assert {(base.lower(), path) for base, _, path in rows if path[0] == "/"} == {
        (base, path) for base, _, path in ours if path[0] == "/"
    }
    theirs = [line for line in version.splitlines() if not line.startswith(">")][:3]
    assert cli(core, "eeversion").stdout.splitlines()[:3] == theirs


def test_name2ee(cli, zoo):
    core = zoo.targets["full"]
    names = ["Zoo.dll!Zoo.Tiers.Hot", "Zoo!Zoo.Cat", "System.Private.CoreLib!System.Object", "Zoo!Zoo.Cat..ctor"]
    for name, output in zip(names, sos.analyze(core, [f"name2ee {name}" for name in names]), strict=True):
        labels = ["Module", "Assembly", "Token", "MethodTable", "MethodDesc", "Name", "JITTED Code Address"]
        assert "Name" in sos.labelled(output)
        same_labels(cli(core, "name2ee", name).stdout, output, labels)
