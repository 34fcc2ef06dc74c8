"""The commands that show objects, against what the debuggee says by reflection."""

import re

import pytest
from harness import paths
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.objects import SAMPLES, by_name, described, sample

pytest_plugins = ["harness.objects"]


def check_samples(front_end, objects, target):
    names = list(objects.truth["values"])
    answers = front_end.complete(target, *(f"dumpobj -depth 4 {sample(name)}" for name in names))
    assert len(names) > 30
    for name, answer in zip(names, answers, strict=True):
        assert described(answer) == objects.truth["values"][name], name
        assert int(answer["mt"], 16) == objects.report["method_tables"][name]
        if answer["kind"] == "object":
            declared = [field["declared_type"] for field in answer["fields"] if field["storage"] == "instance"]
            declared = ["function pointer" if each.endswith(")") else each for each in declared]
            assert declared == objects.truth["declared_types"][name]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_values_are_those_that_reflection_gives(cli, objects, kind):
    check_samples(cli, objects, objects.targets[kind])


@pytest.mark.parametrize("kind", ["live", pytest.param("heap", marks=pytest.mark.slow)])
def test_the_debuggers_give_the_same(debugger, all_objects, kind):
    objects = all_objects(paths.NET11 if kind == "live" else paths.NET10)
    check_samples(debugger, objects, objects.targets[kind])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["live", "heap"])
def test_each_command_in_the_debuggers(cli, debugger, objects, kind):
    target = objects.targets[kind]
    place = by_name(cli.complete(target, f"do {sample('layouts')}")[0])["Overlay"]
    commands = [
        f"do {sample('dictionary', '[key 5]')}",
        f"do {place['address']}",
        f"dumpvc {place['mt']} {place['address']}",
        f"dumparray -details {sample('cube')}",
        "dumpclass Objects.PerThread",
        "dumpclass Objects.Cache<string>",
        f"dumpdelegate {SAMPLES}.Delegates[multicast]",
        "dumpexceptions",
    ]
    assert debugger.complete(target, *commands) == cli.complete(target, *commands)


@pytest.mark.slow
def test_a_path_can_follow_an_expression_of_the_debugger(debugger, objects10):
    handle = objects10.report["handles"]["familiar"]
    [answer] = debugger.complete(objects10.core, f"do (*(long*){handle:#x}).SomePoint.Y")
    assert answer["value"] == 2


def test_plain_do_is_still_the_debuggers_down(debugger):
    transcript = debugger.bare(["help do", "clr do -help", "dumpobj -help"])
    assert re.search("Select and print stack frame called by this one|Select a newer stack frame", transcript.stdout)
    assert transcript.stdout.count("Show an object, with its fields") == 2


def test_a_type_that_is_not_loaded_keeps_its_exact_name(cli, objects):
    before, after = (by_name(cli.complete(each, f"do {sample('shared')}")[0]) for each in (objects.core, objects.pid))
    assert (before["Unloaded"]["mt"], bool(after["Unloaded"]["mt"])) == (None, True)
    assert before["Unused"]["mt"] != after["Unused"]["mt"]
    assert before["Unused"]["declared_type"] == after["Unused"]["declared_type"]


def test_integers_that_json_would_round_are_strings(cli, objects10):
    numbers, familiar = cli.complete(objects10.core, f"do {sample('numbers')}", f"do {sample('familiar')}")
    values = {name: field["value"] for name, field in by_name(numbers).items()}
    assert (values["Safe"], values["Unsafe"], values["I8"]) == (2**53 - 1, str(2**53 + 1), str(-(2**63)))
    assert (values["I4"], values["R8"], values["Endless"], values["Yes"]) == (-(2**31), -1.5e300, "-Infinity", True)
    assert (by_name(numbers)["Native"]["number"], by_name(familiar)["Several"]["number"]) == (-5, -32768 + 11)


def test_text(cli, objects10):
    commands = [f"do {sample(name)}" for name in ("familiar", "layouts", "by number", "builder")]
    transcript = cli.run(objects10.core, *commands, f"do -depth 3 {SAMPLES}.Customer", f"dumparray {sample('cube')}")
    assert transcript.status == 0
    for line in (
        r"\w{16} 04\w{6} +\w+ +Objects.Access  Yes instance +-32757 Several = Both, Run, Top",
        r".* Local = 1999-12-31T01:02:03.0000000 \(local\)",
        r".* Nothing = null",
        r".* BoxedStruct = Objects.Point \{X = 3, Y = 4\}",
        r".* Awkward = " + re.escape(r'"a\u0000b\n\"c\"\\ \u001b[31m 😀 \udc00"'),
        r".* Packet = \{Before = 1, Words = \[7, 8, 9\], Letters = \['o', 'k'\], After = 2\}",
        r'\[-5\] = \{Tag = 1, Content = "minus", Label = "five"\}',
        r"String: +0 1 2inserted 3 .* 29 ",
        r"    \[3\] = \w{16} Objects.Order\n        Id = 103",
        r"\[-1\]\[5\]\[12\] \w{16} = \{X = 2, Y = -2\}",
    ):
        assert re.search(f"^{line}$", transcript.stdout, re.MULTILINE), line


PATHS = {
    f"{SAMPLES}.Customer.Orders[3].Id": 103,
    f"{SAMPLES}.Customer._orders._items[0x4].Customer.Orders.Count": 5,
    f"{SAMPLES}.Customer.Orders[0].<Id>k__BackingField": 100,
    f"{SAMPLES}.Customer.name": "Ada",
    sample("shared", ".hidden"): 2,
    sample("shared", ".Hidden"): 2,
    sample("unshared", ".ByGetter.Content"): 2.5,
    sample("anonymous", ".Pair.Item2"): "two",
    sample("familiar", ".SomePoint.Y"): 2,
    sample("familiar", ".Some.Value"): -3,
    sample("familiar", ".Nothing.HasValue"): False,
    sample("familiar", ".Missing"): None,
    sample("familiar", ".BoxedStruct.X"): 3,
    sample("layouts", ".Triples[4].C"): 24,
    sample("layouts", ".Packet.Words[2]"): 9,
    sample("grid", "[1,2]"): "f",
    sample("cube", "[0, 5, 11].X"): 4,
    sample("cube", "[-1,5,12].Y"): -2,
    sample("shifted", "[8]"): 80,
    sample("shelf", "[1]"): "second",
    sample("queue", "[3]"): 12,
    sample("stack", "[0]"): "top",
    sample("dictionary", "[key 18]"): 18,
    sample("dictionary", "[a.b[c]d]"): -1,
    f"""'{SAMPLES}.All["dictionary"]["key 1"]'""": 1,
    sample("by number", "[-5].Label"): "five",
    sample("by number", "[0x10].Label"): "sixteen",
    sample("by enum", "[Blue]"): "sky",
    sample("by enum", "[200]"): "sky",
    sample("concurrent", "[c59].X"): 59,
    sample("emitted", ".Shared"): "shared by Lasting",
    "Objects.Statics.Property": "1.5",
    "Objects.Statics.Struct.Label": "box",
    "Objects.Statics.Nested.Deep": 11,
    "Objects!Objects.Statics+Nested.Deep": 11,
    "Objects.Cache<int>.Hits": 2,
    "Objects.Cache<System.String>.Hits": 3,
    "Objects.Cache<Objects.Customer>.Hits": 6,
    "Objects.Cache<Objects.Point>.Item.Y": 5,
    "Objects.Cache<string>.Mine": "the main thread's",
    "System.String.Empty": "",
}


def test_paths(cli, objects):
    answers = cli.complete(objects.core, *(f"do {path}" for path in PATHS))
    assert {path: answer["value"] for path, answer in zip(PATHS, answers, strict=True)} == PATHS


def test_addresses_inside_objects_and_structs(cli, objects):
    address = objects.address("layouts")
    whole, inside, by_path = cli.complete(
        objects.core, f"do -refs {address:x}", f"do {address + 0x1B:x}", f"do {address:#x}.Overlay"
    )
    assert (whole["address"], whole["interior_offset"]) == (hex(address), 0)
    assert (inside["address"], inside["interior_offset"]) == (hex(address), 0x1B)
    overlay = by_name(whole)["Overlay"]
    [by_address] = cli.complete(objects.core, f"dumpvc {overlay['mt']} {overlay['address']}")
    expected = dict(objects.truth["values"]["layouts"]["fields"])["Overlay"]
    assert described(by_address) == described(by_path) == expected

    references = whole["references"]
    assert len(references) == 5 + 2 * 5 + 3
    followed = cli.complete(objects.core, *(f"do {address:x}{each['path']}" for each in references))
    for reference, answer in zip(references, followed, strict=True):
        assert int(answer["address"], 16) == objects.reader.pointer(address + reference["offset"])


def test_a_field_that_holds_a_method_table_is_not_taken_for_an_object(cli, objects10):
    types = cli.complete(objects10.core, "dumpheap -type System.RuntimeType")[0]
    table = next(each["mt"] for each in types["types"] if each["name"] == "System.RuntimeType")
    address = next(each["address"] for each in types["objects"] if each["mt"] == table)
    [handle] = cli.complete(objects10.core, f"do {address}.m_handle")
    holder, held = cli.complete(objects10.core, f"do {handle['address']}", f"dumpclass {handle['value']}")
    assert (holder["address"], held["mt"], holder["meant_type"]) == (address, handle["value"], held["type"])


def test_cut_listings_say_how_to_get_the_rest(cli, objects10):
    many, long_text = f"{SAMPLES}.Many", f"{SAMPLES}.LongText"
    transcript = cli.run(objects10.core, f"do {many}", f"do {long_text}")
    for_items, for_text = re.findall(r"For them add (-start \d+ -length \d+)", transcript.stdout)
    first, rest, begun, ended, hashed, everything = cli.complete(
        objects10.core,
        *(f"do {many}", f"do {many} {for_items}", f"do {long_text}", f"do {long_text} {for_text}"),
        *(f"do -start 6 -length 2 {sample('dictionary')}", f"dumparray {many}"),
    )
    assert [item["value"] for item in first["items"] + rest["items"]] == list(range(250))
    assert (first["cut"], first["count"], everything["cut"], len(everything["items"])) == (True, 250, False, 250)
    assert (begun["cut"], begun["length"]) == (True, 100_000)
    assert begun["value"] + ended["value"] == "".join(f"{i:05}" for i in range(20_000))
    assert [item["key"]["value"] for item in hashed["items"]] == ["key 8", "key 9"]


def test_cycles_and_great_depths_end(cli, objects10):
    cycle, deep = cli.answers(objects10.core, f"do -depth 32 {SAMPLES}.Customer", f"do -depth 32 {SAMPLES}.Chain")
    customers = [by_name(order)["Customer"] for order in by_name(cycle)["_orders"]["items"]]
    assert [(each["address"], each["repeated"]) for each in customers] == [(cycle["address"], True)] * 5
    assert deep["complete"]
    assert "cut where it grew too deep" in deep["warnings"][0]


def test_dumparray(cli, objects):
    names = ["cube", "shifted", "grid", "triples", "optionals", "empty array"]
    *answers, part = cli.complete(
        objects.core,
        *(f"dumparray {objects.address(name):x}" for name in names),
        f"dumparray -details -start 1 -length 5 {sample('structs')}",
    )
    assert [described(answer) for answer in answers] == [objects.truth["values"][name] for name in names]
    bounds = [(each["lower_bound"], each["length"]) for each in answers[0]["dimensions"]]
    assert bounds == [(-1, 2), (5, 1), (10, 3)]
    assert [item["indexes"] for item in answers[0]["items"]] == [[x, 5, z] for x in (-1, 0) for z in (10, 11, 12)]
    assert [described(item) for item in part["items"]] == objects.truth["values"]["structs"]["items"][1:]
    assert part["items"][0]["mt"] == part["element_mt"]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_statics_are_those_that_reflection_gives(cli, objects, kind):
    expected = objects.truth["statics"]
    answers = cli.complete(objects.targets[kind], *(f"dumpclass {name}" for name in expected))
    for name, answer in zip(expected, answers, strict=True):
        found = {}
        for field in answer["fields"]:
            if field["storage"] == "static":
                found[field["name"]] = field["kind"] != "unallocated" and described(field)
            elif field["storage"] == "thread":
                values = [described(each) for each in field["threads"] if each["os_id"] == objects.pid]
                found[field["name"]] = bool(values) and values[0]
        assert found.keys() == dict(expected[name]).keys()
        # Reflection makes room for a static by reading it, and finds the default there.
        unused = {field for field, value in found.items() if value is False}
        assert unused <= ({"Item", "Mine"} if name.startswith("Objects.Cache") else set())
        for field, value in expected[name]:
            if field in unused:
                assert not re.search(r"'text': '(?!0')", str(value))
            else:
                assert found[field] == value, (name, field)


def test_thread_statics_constructors_and_image_data(cli, objects):
    names = ["PerThread", "PerThreadWide", "Stuck", "Untouched", "Failing", "Statics"]
    *answers, data = cli.complete(
        objects.core,
        *(f"dumpclass Objects.{name}" for name in names),
        "dumpclass Objects!<PrivateImplementationDetails>",
    )
    assert [each["constructor"] for each in answers] == ["none", "none", "pending", "pending", "failed", "done"]
    narrow, wide, stuck, untouched = (by_name(each) for each in answers[:4])

    def by_thread(field, content=lambda value: value["value"]):
        return {str(each["os_id"]): content(each) for each in field["threads"] if content(each)}

    threads = objects.report["threads"]
    assert len(threads) == 3
    assert by_thread(narrow["Number"]) == threads
    assert by_thread(narrow["Text"]) == {os_id: f"thread {n}" for os_id, n in threads.items()}
    assert by_thread(narrow["Place"], lambda point: -by_name(point)["Y"]["value"]) == threads
    assert by_thread(wide["H"], lambda number: number["value"] // 100) == threads
    assert list(by_thread(stuck["Text"]).values()) == ["in flight"]
    assert untouched["Text"]["kind"] == "unallocated"
    blobs = [bytes(item["value"] for item in field["items"]) for field in data["fields"] if "items" in field]
    assert bytes.fromhex("deadbeef01020304050607") in blobs

    other = max(threads, key=threads.get)
    _, mine, by_table, by_class = cli.complete(
        objects.core,
        *(f"setthread -t {other}", "do Objects.PerThread.Text"),
        *(f"dumpclass {answers[-1]['mt']}", f"dumpclass {answers[-1]['ee_class']}"),
    )
    assert mine["value"] == "thread 3"
    assert by_table == by_class == answers[-1]


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_delegates(cli, objects, kind):
    target = objects.targets[kind]
    expected = objects.truth["delegates"]
    answers = cli.complete(target, *(f'dumpdelegate "{SAMPLES}.Delegates[{name}]"' for name in expected))
    calls = {name: answer["calls"] for name, answer in zip(expected, answers, strict=True)}
    [native] = calls.pop("native")
    assert (native["kind"], int(native["entry"], 16)) == ("native", objects.report["native_code"])
    pairs = [pair for name in calls for pair in zip(calls[name], expected[name], strict=True)]
    methods = cli.complete(target, *(f"dumpmd {call['method_desc']}" for call, _ in pairs))
    targets = iter(cli.complete(target, *(f"do {call['target']}" for call, _ in pairs if call["target"])))
    for (call, truth), method in zip(pairs, methods, strict=True):
        assert re.search(rf"\.{re.escape(truth['name'])}[(\[]", call["method"])
        assert truth["token"] is None or int(method["token"], 16) == truth["token"]
        assert (call["target"] and next(targets)["type"]) == truth["target"]
        kinds = ("static", "closed-static") if truth["static"] else ("open-instance", "instance")
        assert call["kind"] == kinds[bool(truth["target"])]


def test_exceptions(cli, objects):
    everything, some, large = cli.complete(
        objects.core, "dumpexceptions", "dumpexceptions -type Sample", "dumpexceptions -gen loh"
    )
    found = {each["type"]: each for each in everything["exceptions"]}
    for truth in objects.truth["exceptions"]:
        exception = found[truth["type"]]
        assert exception["message"] == truth["message"]
        assert f".{truth['method']}(" in exception["method"] if truth["method"] else exception["method"] is None
    [thrown] = some["exceptions"]
    source = (paths.ROOT / "tests/debuggees/Objects/Samples.cs").read_text().split("\n")
    assert "throw new SampleException" in source[thrown["line"] - 1]
    assert (everything["count"], large["count"]) == (len(everything["exceptions"]), 0)


def test_continuations_of_runtime_async(cli, folder):
    with Debuggee(paths.NET11, folder, paths.RUNTIME_ASYNC) as process:
        editor = CoreEditor(process.dump("heap"), folder / "edited.core")
    [heap] = cli.complete(editor.path, "dumpheap -type Continuation_")
    first = heap["objects"][0]
    address = int(first["address"], 16)
    name = next(each["name"] for each in heap["types"] if each["mt"] == first["mt"])
    added, run = map(int, re.match(r"Continuation_(\d+)_(\d+)_", name).groups())
    # Its method has ended, and has cleared the references that it kept there.
    offset = first["size"] - 8 - added + run
    editor.set_pointer(address + offset, address)
    [answer] = cli.complete(editor.path, f"do -refs {address:x}")
    assert {field["owner"] for field in answer["fields"]} == {"System.Runtime.CompilerServices.Continuation"}
    assert {"offset": offset, "address": hex(address), "path": f".<+{offset:#x}>"} in answer["references"]
