"""The commands that show objects, on wrong input and on damaged objects."""

import mmap
import random
import struct

import pytest
from harness import paths
from harness.core_editor import CoreEditor
from harness.objects import SAMPLES, by_name, sample

pytest_plugins = ["harness.objects"]

FAILURES = [
    ("do", "usage", "argument is missing"),
    ("do -depth 0 10", "usage", "from 1 to 32"),
    ("do -depth 33 10", "usage", "from 1 to 32"),
    ("do -length many 10", "usage", "not a count"),
    ("do nonsense", "usage", "not an address"),
    ("do 10..x", "usage", "path is malformed"),
    ("do 10[3", "usage", "path is malformed"),
    ("do 0", "not_found", "null reference"),
    ("do 1000", "unreadable", "gcwhere"),
    ("do Cafe.Menu.Items", "not_found", "no loaded type is named Cafe.Menu"),
    ("do Objects.Cache.Hits", "usage", "4 loaded types"),
    ("do Objects.Statics.Nothing", "not_found", "Its fields are Number, Colour"),
    ("do Objects.Statics.Nested.Nothing", "not_found", "Its fields are Deep"),
    ("do Objects.Order.Id", "not_found", "is not static"),
    ("do Objects.Untouched.Text", "not_found", "no code has used"),
    ("do Objects.Stuck.Text", "not_found", "current thread has never used it"),
    ("do -refs Objects.Statics.Number", "usage", "needs an object"),
    (f"do {SAMPLES}.Customer.Orders[5]", "not_found", "not within 0 to 4"),
    (f"do {SAMPLES}.Customer.Orders[-1]", "not_found", "not within 0 to 4"),
    (f"do {SAMPLES}.Customer.Orders[one]", "usage", "no index"),
    (f"do {SAMPLES}.Customer.Orders[0].Twice", "not_found", "computed by code"),
    (f"do {SAMPLES}.Customer[0]", "not_found", "has no items"),
    (f"do {sample('dictionary', '.Count')}", "not_found", "computed by code"),
    (f"do {sample('dictionary', '[key 7]')}", "not_found", "none of its 18 keys"),
    (f"do {sample('dictionary', '[key]')}", "not_found", "none of its 18 keys"),
    (f"do {sample('grid', '[1]')}", "usage", "takes 2 numbers"),
    (f"do {sample('shifted', '[0]')}", "not_found", "not within 7 to 9"),
    (f"do {sample('empty queue', '[0]')}", "not_found", "it is empty"),
    (f"do {sample('familiar', '.Missing.Length')}", "not_found", "Missing: it is null"),
    (f"do {sample('familiar', '.Nothing.Value')}", "not_found", "it is null"),
    (f"do {sample('numbers', '.Pointer[0]')}", "not_found", "it is a pointer"),
    (f"dumparray {sample('list')}", "not_found", "not an array"),
    (f"dumparray -start 6 {sample('grid')}", "usage", "beyond the array's 6"),
    (f"dumparray -nofields {sample('grid')}", "usage", "-details"),
    (f"dumpdelegate {sample('list')}", "not_found", "not a delegate"),
    (f"dumpdelegate {sample('familiar', '.Missing')}", "not_found", "null, not a delegate"),
    ("dumpclass 1000", "not_found", "not a MethodTable or an EEClass"),
    ("dumpclass Objects.Nothing", "not_found", "no loaded type"),
    ("dumpvc 1000", "usage", "argument is missing"),
    ("dumpvc 1000 1000", "unreadable", "takes a MethodTable first"),
    ("dumpexceptions -gen 9", "usage", "no generation"),
]


def test_wrong_input(cli, objects10):
    numbers = objects10.report["method_tables"]["numbers"]
    point, generic = cli.complete(objects10.core, "dumpclass Objects.Point", "dumpclass Objects.Labelled<T>")
    address = objects10.address("numbers")
    failures = [
        *FAILURES,
        (f"dumpvc {numbers:x} {address:x}", "not_found", "not a struct"),
        (f"dumpvc {generic['mt']} {address:x}", "not_found", "no generic arguments"),
        (f"dumpvc {point['mt']} 1000", "unreadable", "0x1000"),
        (f"dumpclass {address:x}", "not_found", "not a MethodTable"),
    ]
    for command, code, words in failures:
        [answer] = cli.answers(objects10.core, command)
        assert (answer["error"]["code"], words in answer["error"]["message"]) == (code, True), (command, answer)


def test_a_static_of_an_unfinished_class_says_so(cli, objects10):
    [answer] = cli.answers(objects10.core, "do Objects.Failing.Before")
    assert (answer["value"], answer["warnings"]) == (1, ["the static's class constructor has failed"])


class Damage:
    def __init__(self, cli, objects, folder):
        self.cli, self.objects = cli, objects
        self.editor = CoreEditor(objects.core, folder / "damaged.core")

    def field(self, name, path):
        """The address of the last field of a path."""
        owner, _, field = path.rpartition(".")
        [answer] = self.cli.complete(self.objects.core, f"do {sample(name, owner)}")
        return int(answer["address"], 16) + by_name(answer)[field]["offset"]

    def answer(self, command, address, data):
        before = self.editor.read(address, len(data))
        self.editor.write(address, data)
        [answer] = self.cli.answers(self.editor.path, command)
        assert self.cli.run(self.editor.path, command).status == (
            1 if "error" in answer else 0 if answer["complete"] else 3
        )
        self.editor.write(address, before)
        return answer


@pytest.fixture
def damage(cli, objects10, folder):
    return Damage(cli, objects10, folder)


def int32(number):
    return struct.pack("<i", number)


def pointer(address):
    return struct.pack("<Q", address)


def test_damaged_collections_are_partial_and_keep_their_fields(damage):
    builder, numbers = damage.objects.address("builder"), damage.objects.address("numbers")
    for name, path, data, words in [
        ("list", "._size", int32(1000), "count does not fit"),
        ("list", "._size", int32(-1), "count does not fit"),
        ("list", "._items", pointer(numbers), "not in an array"),
        ("list", "._items", pointer(0), "count does not fit"),
        ("queue", "._head", int32(4), "count does not fit"),
        ("dictionary", "._freeCount", int32(4), "more items than it says"),
        ("dictionary", "._entries[1].next", int32(-5), "fewer items than it says"),
        ("set", "._count", int32(2**31 - 1), "count does not fit"),
        ("concurrent", "._tables", pointer(0), "is null"),
        ("builder", ".m_ChunkLength", int32(10**6), "StringBuilder"),
        ("builder", ".m_ChunkPrevious", pointer(builder), "StringBuilder"),
    ]:
        answer = damage.answer(f"do {sample(name)}", damage.field(name, path), data)
        assert (answer["complete"], "error" in answer) == (False, False), (name, path)
        assert words in answer["warnings"][0]
        assert answer["fields"]


def test_a_cycle_among_a_dictionarys_nodes_repeats_nothing(cli, damage):
    [buckets] = cli.complete(damage.objects.core, f"dumparray {sample('concurrent', '._tables._buckets')}")
    first = next(each for each in buckets["items"] if each["fields"][0]["kind"] != "null")
    link = damage.field("concurrent", f"._tables._buckets[{first['position']}]._node._next")
    answer = damage.answer(f"do {sample('concurrent')}", link, pointer(int(first["fields"][0]["address"], 16)))
    assert (len(answer["items"]), answer["cut"], answer["complete"]) == (1, True, False)


def test_damaged_objects(cli, damage):
    objects = damage.objects
    command = f"do {sample('familiar')}"
    [sound] = cli.complete(objects.core, command)
    text = int(by_name(sound)["Plain"]["address"], 16)
    for address, data in [
        (damage.field("familiar", ".Plain"), pointer(0xDEAD0)),
        (damage.field("familiar", ".Plain"), pointer(text + 8)),
        (text, pointer(0)),
        (text + 8, int32(3)),
        (text + 8, int32(2**31 - 1)),
    ]:
        answer = damage.answer(command, address, data)
        fields = by_name(answer)
        assert (answer["complete"], fields.pop("Plain")["kind"]) == (False, "unreadable")
        assert fields == {name: field for name, field in by_name(sound).items() if name != "Plain"}

    for field in ("Last", "Price"):
        answer = damage.answer(command, damage.field("familiar", f".{field}"), b"\xff" * 8)
        assert by_name(answer)[field]["kind"] == "struct"

    grid, triples = objects.address("grid"), objects.address("triples")
    assert "length" in damage.answer(f"dumparray {grid:x}", grid + 16, int32(3))["error"]["message"]
    answer = damage.answer(f"dumparray {triples:x}", triples + 8, int32(2**30))
    assert "longer than the room" in answer["error"]["message"]
    assert "is not an object" in damage.answer(f"do {grid:x}", grid, pointer(8))["error"]["message"]

    command = f"dumpdelegate {SAMPLES}.Delegates[multicast]"
    [count] = cli.complete(objects.core, f"do {SAMPLES}.Delegates[multicast]._invocationCount")
    assert "count does not fit" in damage.answer(command, int(count["address"], 16), pointer(99))["error"]["message"]
    second = int(cli.complete(objects.core, command)[0]["calls"][1]["delegate"], 16)
    answer = damage.answer(command, second, pointer(0))
    assert ([call["kind"] for call in answer["calls"]], answer["complete"]) == (["static", None, "static"], False)


def test_without_metadata_references_are_still_followed(cli, damage):
    objects = damage.objects
    command = f"do {objects.address('familiar'):x}"
    sound, modules = cli.complete(objects.core, command, "clrmodules")
    base = next(int(each["base"], 16) for each in modules["modules"] if each["path"] == sound["file"])
    image = paths.OBJECTS.read_bytes()
    start = image[image.index(b"BSJB") :][:256]
    with open(objects.core, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as core:
        copies = [
            address + found - offset
            for address, size, offset in damage.editor.segments
            if 0 <= address - base < 2**20 and (found := core.find(start, offset, offset + size)) >= 0
        ]
    for address in copies:
        damage.editor.write(address, b"none")
    [answer] = cli.answers(damage.editor.path, command)
    assert (answer["complete"], "metadata of Objects.dll" in answer["warnings"][0]) == (False, True)
    for field, known in zip(answer["fields"], sound["fields"], strict=True):
        assert (field["name"], field["offset"]) == (f"<field {known['token']}>", known["offset"])
        assert field["kind"] == "unreadable" or not field["value_type"]
        assert known["kind"] != "string" or field["value"] == known["value"]


@pytest.mark.slow
def test_random_damage_to_objects_and_types_never_crashes(cli, objects, folder):
    editor = CoreEditor(objects.core, folder / "damaged.core")
    names = list(objects.report["handles"])
    addresses = [objects.address(name) for name in names]
    tables = list(objects.report["method_tables"].values())
    classes = [
        int(each["ee_class"], 16) for each in cli.complete(objects.core, *(f"dumpclass {each:x}" for each in tables))
    ]
    commands = [f"do -depth 5 -refs {address:x}" for address in addresses] + [f"dumpclass {each:x}" for each in tables]
    commands += [f"dumparray -details -length 9 {address:x}" for address in addresses]
    commands += [f"do -depth 3 {SAMPLES}.Delegates", f"dumpdelegate {SAMPLES}.Customer.Changed", "dumpexceptions"]
    generator = random.Random(1)
    spoiled = 0
    for _ in range(30):
        places = [generator.choice(addresses + tables + classes) + 4 * generator.randrange(40) for _ in range(40)]
        before = [editor.read(place, 8) for place in places]
        for place in places:
            choices = [int32(generator.randrange(-3, 200)), generator.randbytes(4)]
            editor.write(place, generator.choice([*choices, pointer(generator.choice(addresses + tables))]))
        done = 0
        while done < len(commands):  # a command that fails ends the run
            both_forms = [form for command in commands[done:] for form in (f"{command} --json", command)]
            answers = cli.run(editor.path, *both_forms).answers
            assert answers
            done += len(answers)
            spoiled += sum(not answer["complete"] and "error" not in answer for answer in answers)
        for place, data in zip(places, before, strict=True):
            editor.write(place, data)
    assert spoiled > 30
