"""One object of every type on the heap, against dotnet-dump."""

import math
import re

import pytest
from harness import paths, sos
from harness.core_editor import CoreReader
from harness.debuggee import Debuggee

pytest_plugins = ["harness.objects"]

ROW = re.compile(
    r"^ *(\w{16}) (\w{8}) +(\w+) .{20,}? +(Yes|No) +(instance|static|TLstatic) +(?:(\S+) +)?(\S+)(?: = .*)?$",
    re.MULTILINE,
)


def rows(text):
    return [
        (token, int(offset, 16), is_value, storage, name, cell.lower())
        for _, token, offset, is_value, storage, cell, name in ROW.findall(text)
    ]


def is_same(field, ours, theirs):
    if field.get("kind") == "real":  # SOS prints six places
        return not math.isfinite(float(ours)) or math.isclose(float(ours), float(theirs), rel_tol=1e-6, abs_tol=1e-6)
    if field.get("kind") == "pointer" or field.get("kind") == "char":
        return int(ours, 16) == int(theirs, 16)
    return ours == theirs


def compare(cli, core):
    heap = cli.complete(core, "dumpheap")[0]
    # dotnet-dump cannot name emitted types, and crashes on the thread statics of a collectible one.
    left_out = {each["mt"] for each in heap["types"] if re.search(r"^Free$|^Emitted\.", each["name"])}
    addresses = list({each["mt"]: each["address"] for each in heap["objects"] if each["mt"] not in left_out}.values())
    commands = [f"dumpobj -length 0 {address}" for address in addresses]
    answers = cli.complete(core, *commands)
    texts = re.split(r"^(?=Name: )", cli.run(core, *commands).stdout, flags=re.MULTILINE)[1:]
    compared = 0
    memory = CoreReader(core)
    for answer, ours, theirs in zip(
        answers, texts, sos.analyze(core, [f"dumpobj {each}" for each in addresses]), strict=True
    ):
        labels, their_labels = sos.labelled(ours), sos.labelled(theirs)
        for label in ("Name", "MethodTable", "Size", "Array", "Type MT"):
            assert labels.get(label) == their_labels.get(label), answer["type"]
        our_rows, their_rows = rows(ours), rows(theirs)
        assert len(our_rows) == len(answer["fields"])
        # SOS shows no table for a continuation, or for a type that has only its base classes' statics.
        counted = [
            each for each in answer["fields"] if each["storage"] == "instance" or each["owner"] == answer["type"]
        ]
        if answer["type"].startswith("Continuation_") or not counted:
            assert not their_rows
            continue
        # It adds an object's MethodTable pointer to the offsets of statics too.
        expected = [(token, offset + 8 * (rest[1] == "static"), *rest[:3]) for token, offset, *rest in our_rows]
        assert expected == [row[:5] for row in their_rows], answer["type"]
        for field, (*_, cell), (*_, their_cell) in zip(answer["fields"], our_rows, their_rows, strict=True):
            if field["storage"] == "thread" or (field["storage"] != "instance" and not their_cell):
                continue
            if field["kind"] == "unallocated":
                assert not their_cell.strip("0")
                continue
            if field["storage"] == "static" and field["value_type"] and len(their_cell) == 16 and cell != their_cell:
                # For a struct, SOS has the address of the reference to its box.
                their_cell = f"{memory.pointer(int(their_cell, 16)) + 8:016x}"
            assert is_same(field, cell, their_cell), (answer["type"], field["name"], cell, their_cell)
            compared += 1
    print(f"{len(addresses)} types, {compared} values")
    return len(addresses), compared


def test_every_type_of_the_samples(cli, all_objects):
    types, values = compare(cli, all_objects(paths.NET11).core)
    assert (types > 200, values > 1000) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runtime", "app"),
    [*((each, "OBJECTS") for each in paths.RUNTIMES), *((each, "SERVICE") for each in paths.MAJORS)],
)
def test_every_type_in_full_dumps(cli, runtime, folder, app):
    with Debuggee(runtime, folder, getattr(paths, app)) as process:
        # dotnet-dump's dumpobj crashes on the heap dumps of .NET 10.
        cores = (process.dump("full") for _ in range(10))
        core = next(each for each in cores if cli.run(each, "dumpheap -stat").status == 0)  # outside a GC
    types, values = compare(cli, core)
    assert (types > 200, values > 1000) == (True, True)


@pytest.mark.slow
def test_continuations_are_named_alike(cli, folder):
    with Debuggee(paths.NET11, folder, paths.RUNTIME_ASYNC) as process:
        core = process.dump("heap")
    compare(cli, core)
    assert "Continuation_" in cli.run(core, "dumpheap -stat").stdout


@pytest.mark.slow
def test_exceptions_and_arrays(cli, all_objects):
    objects = all_objects(paths.NET11)
    # SOS lists the wrong elements, or none, where a lower bound is not zero.
    arrays = [f"dumparray {objects.address(name):x}" for name in ("references", "structs", "grid")]
    listing, *texts = sos.analyze(objects.core, ["dumpexceptions", *arrays])
    exceptions = cli.complete(objects.core, "dumpexceptions")[0]["exceptions"]
    theirs = [
        (f"0x{address}", f"0x{table}")
        for address, table in re.findall(r"^ +(\w{12}) +(\w{12}) ", listing, re.MULTILINE)
    ]
    assert [(each["address"], each["mt"]) for each in exceptions] == theirs
    assert sum(each["method"] is not None for each in exceptions) == listing.count("StackFrame:")
    element = re.compile(r"^((?:\[-?\d+\])+) (\w+)", re.MULTILINE)
    for command, text in zip(arrays, texts, strict=True):
        assert element.findall(cli.run(objects.core, command).stdout) == element.findall(text) != []
