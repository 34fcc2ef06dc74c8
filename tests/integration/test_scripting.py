"""What the Python API reads, in plain Python, gdb and lldb, against the debuggees' own reports."""

# ruff: noqa: F821 - the functions that run elsewhere have the names of harness.scripts.PRELUDE

import pytest
from harness import runtime_logs
from harness.leaks import CHAIN_LENGTH, Leaks
from harness.scripts import everywhere
from harness.sharing import on_demand

pytest_plugins = ["harness.objects", "harness.scripts"]


def check_values(session, truth):
    import datetime
    import decimal
    import re
    import uuid

    def moment(text):
        text = re.sub(r"(\.\d{6})\d", r"\1", text).replace(" local", "")
        return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f" + ("%z" if len(text) > 26 else ""))

    def span(text):
        sign, *parts = re.fullmatch(r"(-?)(?:(\d+)\.)?(\d\d):(\d\d):(\d\d)(?:\.(\d{6})\d)?", text).groups(0)
        days, hours, minutes, seconds, fraction = map(int, parts)
        length = datetime.timedelta(days, (hours * 60 + minutes) * 60 + seconds, fraction)
        return -length if sign else length

    def string(text):
        return bytes.fromhex(text).decode("utf-16-le", "surrogatepass")

    readers = {
        "Boolean": lambda text: text == "True",
        "Single": lambda text: struct.unpack("<f", struct.pack("<I", int(text)))[0],
        "Double": lambda text: float(text) if text == "NaN" else struct.unpack("<d", struct.pack("<Q", int(text)))[0],
        "IntPtr": lambda text: struct.unpack("<q", struct.pack("<Q", int(text, 16)))[0],
        "Decimal": decimal.Decimal,
        "Guid": uuid.UUID,
        "TimeSpan": span,
        **dict.fromkeys(["String", "Char", "StringBuilder"], string),
        **dict.fromkeys(["DateTime", "DateTimeOffset"], moment),
    }

    def check_scalar(value, expected):
        if isinstance(value, clrlens.EnumValue):
            assert (value.type_name, str(value)) == (expected["type"], expected["text"])
        else:
            assert expected["type"].startswith(("System.", "function")), expected
            read = readers.get(expected["type"].rpartition(".")[2], lambda text: int(text, 0))
            # Unlike ==, this tells True from 1, -0.0 from 0.0, and one zone or scale from another.
            assert repr(value) == repr(read(expected["text"])), (value, expected)
        return 1

    def flat(copy, type_name):
        for _ in range(re.search(r"(,*)\]?$", type_name)[1].count(",")):
            copy = [item for row in copy for item in row]
        return list(copy)

    def check(value, copy, expected):
        """Holds both the value and its part of to_python's copy to the report. Returns how many it has compared."""
        if expected is None:
            assert (value, copy) == (None, None)
            return 1
        if "text" in expected:
            is_builder = expected["type"] == "System.Text.StringBuilder"
            return check_scalar(value.to_python() if is_builder else value, expected) * check_scalar(copy, expected)
        assert value.type_name == expected["type"]
        count = 0
        if "items" in expected:
            assert (len(value), bool(value)) == (len(expected["items"]), bool(expected["items"]))
            items, copies = list(value), flat(copy.values() if "keys" in expected else copy, expected["type"])
            assert len(items) == len(copies) == len(expected["items"])
            for i, item in enumerate(expected["items"]):
                if "keys" in expected:
                    key = items[i][0]
                    assert list(copy)[i] == key
                    check(key, key.to_python() if isinstance(key, clrlens.Object) else key, expected["keys"][i])
                elif not expected["type"].endswith(",]"):
                    assert value[i] == value[i - len(items)] == items[i]
                count += check(items[i][1] if "keys" in expected else items[i], copies[i], item)
            return count + sum(check(value[name], value[name], field) for name, field in expected.get("fields", []))
        names = value.field_names()
        assert list(copy) == names
        assert len(names) == len(expected["fields"])
        for i, (stored_name, field) in enumerate(expected["fields"]):
            assert names[i].rpartition(".")[2] == re.sub(r"^<(\w+)>.*", r"\1", stored_name)
            read = getattr(value, names[i]) if names[i].isidentifier() else value[names[i]]
            assert "." in names[i] or repr(value[stored_name]) == repr(read)
            count += check(read, copy[names[i]], field)
        return count

    samples = dict(session.static("Objects.Samples.All"))
    assert samples.keys() == truth["values"].keys()
    count = 0
    for name, expected in truth["values"].items():
        value = samples[name]
        count += check(value, value.to_python(9) if isinstance(value, clrlens.Object) else value, expected)
    for name, expected in truth["statics"]["Objects.Statics"]:
        value = session.static(f"Objects.Statics.{name}")
        count += check(value, value.to_python(9) if isinstance(value, clrlens.Object) else value, expected)
    assert session.static("Objects.Samples.LongText") == "".join(f"{i:05}" for i in range(20_000))
    return count


@everywhere(("python", "heap"), ("gdb", "heap"), ("lldb", "heap"))
def test_values_equal_the_debuggees_reflection(host, kind, major, all_objects):
    objects = all_objects(major)
    assert host.call(objects.targets[kind], check_values, objects.truth) > 600


def use_objects(session):
    samples = dict(session.static("Objects.Samples.All"))
    customer = session.static("Objects.Samples.Customer")
    order = customer.Orders[3]
    assert order.Id == order["Id"] == order["<Id>k__BackingField"] == 103
    assert (order.byte_size, samples["structs"][0].byte_size) == (32, 24)
    assert {order.Customer, customer, session.object_at(customer.address + 9)} == {customer} != {order}
    assert samples["structs"][0] != samples["structs"][0].raw_field("Content")
    assert {"Id", "Customer", "to_python"} < set(dir(order))
    assert order.to_python() == {"Id": 103, "Customer": customer}
    assert order.to_python(2)["Customer"]["_orders"] == customer.Orders
    assert (samples["shared"].Hidden, samples["shared"].ByGetter.Label) == (2, "base")
    name = customer.raw_field("name")
    assert (name.type_name, name.to_python()) == ("System.String", "Ada")
    assert name in session.objects(type="System.String")
    assert samples["familiar"].raw_field("Missing") is None
    assert samples["familiar"].raw_field("Last")._dateData == 3155378975999999999
    assert (samples["familiar"].Named, samples["familiar"].Unnamed.name) == (200, None)
    assert [each.to_python() for each in session.objects("System.Byte[]")].count(b"") >= 1
    assert list(session.objects(type="Objects.Untouched")) == list(session.objects(type="Objects.Order[,]")) == []
    thrown = {each.type_name for each in session.objects("System.InvalidOperationException", derived=True)}
    assert thrown == {"System.InvalidOperationException", "Objects.SampleException<System.Int32>"}

    assert not hasattr(order, "Price")
    for mistake, kind, words in [
        (lambda: order.Price, clrlens.NoFieldError, "Its fields are Id, Customer"),
        (lambda: order.Twice, AttributeError, "computed by code"),
        (lambda: order["\x1b[31m"], LookupError, "named \\x1b[31m"),
        (lambda: order["a\0b"], ValueError, "null"),
        (lambda: samples["emitted"].Shared, clrlens.NoFieldError, 'static("Emitted.Lasting.Shared")'),
        (lambda: setattr(order, "Id", 1), AttributeError, "Id"),
        (lambda: len(order), TypeError, "not a collection"),
        (lambda: iter(order), TypeError, "not a collection"),
        (lambda: customer.Orders[5], IndexError, "no item 5 among 5"),
        (lambda: samples["by number"][16], TypeError, "dict(obj)"),
        (lambda: samples["grid"][0], TypeError, "several dimensions"),
        (lambda: order.to_python(0), ValueError, "at least 1"),
        (lambda: list(session.objects("Objects.Ordr")), clrlens.NotFoundError, "no loaded type"),
        (lambda: list(session.objects("Objects.Cache<int>")), clrlens.NotFoundError, "Cache<System.Int32>"),
        (lambda: session.static("Objects.Order.Id"), clrlens.NotFoundError, "not static"),
        (lambda: session.object_at(0), clrlens.NotFoundError, "null reference"),
        (lambda: session.object_at(-1), clrlens.UsageError, "not an address"),
        (lambda: session.method_at("10"), TypeError, "an address is an int"),
        (lambda: session.roots_of(samples["structs"][0]), clrlens.UsageError, "a part of another"),
        (lambda: session.roots_of(order.address), TypeError, "int"),
        (lambda: session.command("nonsense"), clrlens.UsageError, "no command 'nonsense'"),
        (lambda: session.command("dumpheap 'open"), clrlens.UsageError, "unclosed"),
        (lambda: session.static("Objects.Failing.Before"), clrlens.Notice, "constructor has failed"),
        (clrlens.Object, TypeError, "only a session"),
    ]:
        with raises(kind, words):
            mistake()
    session.command("clrfiles")
    with raises(clrlens.StaleError, "which files"):
        len(customer.Orders)
    return session.object_at(order.address).Id


@everywhere(("python", "heap"))
def test_objects_behave_as_python_objects_do(host, kind, major, all_objects):
    assert host.call(all_objects(major).targets[kind], use_objects) == 103


def name_types(session):
    def found(name, **options):
        return set(session.objects(name, **options))

    samples = dict(session.static("Objects.Samples.All"))
    generic = "System.Collections.Generic."
    lists = {each for each in session.objects() if each.type_name.startswith(generic + "List<")}
    lists = {each for each in lists if each.type_name.endswith(">")}
    assert found(generic + "List<T>") == lists > {samples["list"], session.static("Objects.Samples.Customer").Orders}
    assert found(generic + "List<T>", derived=True) >= lists | {samples["shelf"]}
    pair = {samples["shared"], samples["unshared"]}
    assert found("Objects.Derived<TKey, TValue>") == found("Objects.Base<T>", derived=True) == pair
    assert found("System.IO.Stream", derived=True)
    for name in ["Base<T>", "Order[*]", "Order[,,][]", "Point*[]"]:
        assert found("Objects." + name) == set()
    assert found("System.IDisposable[,]") == found("System.IO.Stream[,]") == set()

    for name, words in [
        ("System.IDisposable", "is an interface"),
        (generic + "IEnumerable<T>", "is an interface"),
        (generic + "IEnumerable<System.String>", "is an interface"),
        (generic + "List<T>[]", "Give the actual"),
        (generic + "List<System.__Canon>", "Give the actual"),
    ]:
        for derived in (False, True):
            with raises(clrlens.UsageError, words):
                found(name, derived=derived)
    with raises(clrlens.UsageError, "derived=True"):
        found("System.IO.Stream")
    with raises(clrlens.NotFoundError, "no loaded type"):
        found(generic + "List<Other>")
    typos = ["[", "]", "*", ",", "[]]", "[[]", "][", "[]*", "[**]", "[,*]", "[1]", "[],"]
    for name in ["", "[]", *("System.String" + each for each in typos)]:
        with raises(clrlens.NotFoundError, "no loaded type"):
            found(name)
    return True


@everywhere()
def test_a_types_name_finds_its_objects_or_says_why_not(host, kind, major, all_objects):
    assert host.call(all_objects(major).targets[kind], name_types)


def look_inside(session):
    samples = session.static("Objects.Samples.All")
    assert "dictionary" in samples
    samples = dict(samples)
    words = samples["dictionary"]
    assert [i for i in range(21) if f"key {i}" in words] == [i for i in range(1, 19) if i != 7]
    assert [each in words for each in (1, ("key 1", 1), "_count")] == [False] * 3
    assert [each in samples["concurrent"] for each in ("c2", "c3")] == [True, False]
    assert [each in samples["by number"] for each in (16, 0)] == [True, False]
    assert [each in samples["shelf"] for each in ("second", "third")] == [True, False]
    assert (200 in samples["by enum"], "f" in samples["grid"], 0 in samples["empty dictionary"]) == (True, True, False)
    for mistake, kind, text in [
        (lambda: words["key 1"], clrlens.NoFieldError, "dict(obj)['key 1']"),
        (lambda: words[1.5], TypeError, "dict(obj)"),
        (lambda: "Int" in samples["numbers"], TypeError, "not a collection"),
    ]:
        with raises(kind, text):
            mistake()
    with raises(clrlens.NoFieldError) as caught:
        samples["shelf"]["first"]
    assert "dict(obj)" not in str(caught[0])
    return words["_count"]


@pytest.mark.slow
def test_in_looks_among_keys_or_items(python, objects10):
    assert python.call(objects10.core, look_inside) == 20


def read_heap(session, addresses):
    nodes = list(session.objects(type="Heap.Node"))
    everything = [each.address for each in session.objects()]
    assert everything == sorted(set(everything))
    assert set(addresses.values()) < set(everything)
    weights, node = [], session.object_at(addresses["gen2"])
    while node:
        weights.append(node.Weight)
        node = node.Next
    pairs = session.object_at(addresses["pairs"])
    return {
        "sum": sum(node.Weight for node in nodes),
        "chain": weights,
        "left": [pair.Left for pair in pairs],
        "pinned": session.object_at(addresses["pinned"]).to_python() == bytes(1000),
        "frozen": session.object_at(addresses["frozen"]).to_python(),
        "count": len(everything),
    }


def check_heap(host, cli, heap, target):
    found = host.call(target, read_heap, {name: heap.address(name) for name in heap.report["handles"]})
    # test_heap.py holds this command to dotnet-dump.
    types = cli.complete(target, "dumpheap -stat")[0]["types"]
    assert found == {
        "sum": sum(range(heap.report["nodes"])),
        "chain": list(reversed(range(heap.report["nodes"]))),
        "left": [f"left {i}" for i in range(100)],
        "pinned": True,
        "frozen": "a literal",
        "count": sum(each["count"] for each in types if each["name"] != "Free"),
    }


@everywhere(("python", "live"))
def test_the_walk_finds_every_object(host, kind, major, heaps, cli):
    heap = heaps(major, "workstation")
    check_heap(host, cli, heap, heap.pid if kind == "live" else heap.core)


@pytest.mark.slow
def test_the_walk_under_each_gc(python, heap, cli):
    check_heap(python, cli, heap, heap.core)


def read_threads(session):
    import dataclasses

    threads = session.threads()
    assert all(
        session.method_at(each.frames[-1].ip - 1).name == each.frames[-1].method for each in threads if each.frames
    )
    return list(map(dataclasses.asdict, threads))


@everywhere(("python", "heap"))
def test_threads_equal_their_own_reports(host, kind, major, all_scenes):
    scenes = all_scenes(major)
    threads = host.call(scenes.target(kind), read_threads)
    scenes.check_own_stacks({"threads": threads})
    own = {(each["os_id"], each["id"], name, True) for name, each in scenes.threads.items()}
    assert own < {(each["os_id"], each["id"], each["name"], each["complete"]) for each in threads}


def read_code(session, addresses):
    methods = [session.method_at(address) for address in addresses]
    assert session.method_at(0) is None
    heaps = [[each.start, each.end, each.methods] for each in session.code_heaps()]
    return [[each.start, each.size, each.offset, each.tier, each.name] for each in methods], heaps


@everywhere(("python", "heap"))
def test_methods_and_code_heaps_equal_the_runtimes_log(host, kind, major, zoos):
    zoo = zoos(major)
    logged = runtime_logs.live_bodies(zoo)
    bodies = [body for body in logged if not body.may_be_collected]
    methods, heaps = host.call(zoo.targets[kind], read_code, [body.start + body.size - 1 for body in bodies])
    for body, (*place, name) in zip(bodies, methods, strict=True):
        assert place == [body.start, body.size, body.size - 1, body.tier]
        assert f".{body.name}" in name
    assert all(any(start <= body.start < end for start, end, _ in heaps) for body in bodies)
    assert 70 < len(bodies) <= sum(count for *_, count in heaps) <= len(logged)


def read_roots(session, addresses):
    found = {}
    for name, address in addresses.items():
        held = session.object_at(int(address, 16))
        roots = session.roots_of(held)
        assert all(root.path[-1].object == held for root in roots)
        found[name] = [[root.kind, root.name, root.os_id, [step.via for step in root.path[1:]]] for root in roots]
    return found


@pytest.fixture(scope="module")
def all_leaks(tmp_path_factory):

    def make(folder, version):
        return Leaks(version, folder)

    yield from on_demand(tmp_path_factory, make)


@everywhere()
def test_roots_are_those_that_the_debuggee_made(host, kind, major, all_leaks):
    leaks = all_leaks(major)
    expected = {
        "shared": [
            ["static", "Leaks.Holds.Near", None, [".Load"]],
            ["static", "Leaks.Holds.Far", None, [".Next", ".Next", ".Load"]],
        ],
        "deep": [["static", "Leaks.Holds.Chain", None, [".Next"] * (CHAIN_LENGTH - 1) + [".Load"]]],
        "per-thread": [["thread-static", "Leaks.Holds.PerThread", leaks.pid, []]],
        "garbage": [],
    }
    addresses = {name: leaks.known[name] for name in expected}
    assert host.call(leaks.pid if kind == "live" else leaks.core, read_roots, addresses) == expected
