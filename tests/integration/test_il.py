"""dumpil and ehinfo, against the debuggee's reflection, the runtime's logs and dotnet-dump."""

import json
import re
import struct

import pytest
from harness import paths, runtime_logs, sos
from harness.debuggee import Debuggee
from harness.sharing import on_demand


@pytest.fixture(scope="module")
def apps(tmp_path_factory):
    """Gives a runtime's Zoo that has reported on its IL, with a heap dump."""

    def make(folder, version):
        app = Debuggee(version, folder)
        assert app.ask("il=il.json") == "il"
        app.il = json.loads((app.folder / "il.json").read_text())
        app.samples = {method["name"]: method for method in app.il["samples"]}
        app.core = app.dump("heap")
        return app

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture(params=[paths.NET10, paths.NET11])
def version(request):
    return request.param


@pytest.fixture
def app(apps, version):
    return apps(version)


def ask(front_end, target, command, methods):
    return front_end.complete(target, *(f"{command} {method['method_desc']:x}" for method in methods))


def as_reflection_names(name):
    """Reflection follows type forwarders and hides modifiers."""
    return re.sub(r"\[[A-Z][\w.]*\]", "", re.sub(r" mod(req|opt)\(.*?\)", "", name))


def check_operand(ours, expected):
    text = ours.get("operand")
    match expected:
        case None:
            assert text is None
        case int():
            assert text == str(expected)
        case str():
            assert as_reflection_names(text) == expected
        case list():
            assert ours["targets"] == expected
            assert text.strip("()") == ", ".join(f"IL_{target:04x}" for target in expected)
        case {"units": units}:
            assert json.loads(text) == bytes.fromhex(units).decode("utf-16-le", "surrogatepass")
        case {"signature": token}:
            assert int(ours["token"], 16) == token
        case _:
            ((form, bits),) = expected.items()
            assert struct.pack(form, float(text)) == bytes.fromhex(bits)


def check_instructions(answer, expected):
    assert [[each["offset"], each["opcode"]] for each in answer["instructions"]] == [each[:2] for each in expected]
    for ours, (_, _, operand) in zip(answer["instructions"], expected, strict=True):
        check_operand(ours, operand)


def check_listings(front_end, target, methods, source="image"):
    for method, answer in zip(methods, ask(front_end, target, "dumpil", methods), strict=True):
        keys = ("code_size", "max_stack", "init_locals")
        assert [answer[key] for key in keys] == [method[key] for key in keys], answer["method"]
        assert answer["source"] == source
        assert [as_reflection_names(name) for name in answer["locals"]] == method["locals"]
        assert [{key: each[key] for key in each.keys() - {"token"}} for each in answer["clauses"]] == method["clauses"]
        check_instructions(answer, method["instructions"])


def test_il_is_what_reflection_says(cli, app):
    own = app.il["samples"] + app.il["instances"] + app.il["plugins"]
    assert len(app.il["library"]) > 800
    check_listings(cli, app.pid, own)
    check_listings(cli, app.core, own + app.il["library"])


@pytest.mark.parametrize("version", [paths.NET11])
def test_il_in_the_debuggers(debugger, cli, app):
    nested = app.samples["Nested"]
    commands = [f"dumpil {app.samples['Constants']['method_desc']:x}", f"ehinfo {nested['method_desc']:x}"]
    assert debugger.complete(app.core, *commands) == cli.complete(app.core, *commands)


def test_every_opcode_and_raw_headers(cli, app):
    every = app.il["every_opcode"]
    assert len(every["instructions"]) > 215
    check_instructions(cli.complete(app.pid, f"dumpil -i {every['address']:x}")[0], every["instructions"])

    tokens = app.samples["Tokens"]
    (by_method,) = ask(cli, app.core, "dumpil", [tokens])
    code = runtime_logs.body_of(app, "IlSamples::Tokens").probes[1]
    raw, by_code = cli.complete(app.core, f"dumpil -i {by_method['il_address']}", f"dumpil {code:x}")
    assert raw["instructions"] == by_code["instructions"] == by_method["instructions"]
    assert [each["operand"] for each in raw["instructions"] if each["opcode"] == "calli"] == ["int32(int32)"]


def blocks_of(text):
    """The blocks that a listing's braces make, as their heading, first offset and last offset."""
    blocks, unclosed, offset = set(), [], None
    for line in text[text.index("ilAddr") :].splitlines()[1:]:
        word = line.strip()
        if word.startswith("}"):
            heading, start = unclosed.pop()
            assert word == f"}} // end {heading.split()[0]}"
            blocks.add((heading, start, offset))
        elif word.startswith("."):
            unclosed.append([word, None])
        elif word != "{":
            offset = int(word[3:7], 16)
            assert line.index("IL_") == 2 * len(unclosed)
            unclosed = [[heading, offset if start is None else start] for heading, start in unclosed]
    assert not unclosed
    return blocks


def test_il_text_nests_the_blocks(cli, apps):
    app = apps(paths.NET11)
    for method in (app.samples["Nested"], app.il["emitted"][0]):
        offsets = [each[0] for each in method["instructions"]]
        expected = set()
        for clause in method["clauses"]:
            handler = f".{clause['kind'].replace('filter', 'catch')} {clause.get('type', '')}".strip()
            for part in clause.keys() & {"try", "filter", "handler"}:
                inside = [each for each in offsets if clause[part]["start_offset"] <= each < clause[part]["end_offset"]]
                expected.add((handler if part == "handler" else f".{part}", inside[0], inside[-1]))
        assert blocks_of(cli(app.core, "dumpil", f"{method['method_desc']:x}").stdout) == expected


def test_emitted_il(cli, app):
    check_listings(cli, app.core, app.il["emitted"], "emitted")


def test_methods_without_il_say_why(cli, app):
    without = app.il["without_il"]
    stub = next(body for body in runtime_logs.live_bodies(app) if body.name.startswith("IL_STUB"))
    cases = {
        without["abstract"]: ("not_found", "it is abstract"),
        without["delegate"]: ("not_found", "the runtime implements it"),
        without["array"]: ("not_found", "the runtime implements it"),
        app.method("Length")["method_desc"]: ("not_found", "P/Invoke"),
        app.method("dynamic")["method_desc"]: ("unsupported", "a DynamicMethod"),
        stub.start: ("unsupported", "an IL stub"),
        app.method("Hot")["method_table"]: ("not_found", "neither a MethodDesc"),
    }
    for address, (code, reason) in cases.items():
        error = cli.answers(app.core, f"dumpil {address:x}")[0]["error"]
        assert (error["code"], reason in error["message"]) == (code, True), error
    error = cli.answers(app.core, f"ehinfo {app.method('NeverCalled')['method_desc']:x}")[0]["error"]
    assert (error["code"], "no compiled code" in error["message"]) == ("not_found", True), error


def test_il_of_runtime_async(cli, folder):
    with Debuggee(paths.NET11, folder, app=paths.RUNTIME_ASYNC) as app:
        thunk, body = (
            runtime_logs.body_of(app, f"{result} [RuntimeAsync] RuntimeAsync.Program::Awaits").start
            for result in ("Task`1<int32>", "int32")
        )
        listing, handlers = cli.complete(app.pid, f"dumpil {body:x}", f"ehinfo {thunk:x}")
        assert "runtime-async thunk" in cli.answers(app.pid, f"dumpil {thunk:x}")[0]["error"]["message"]
    assert any("Program::ReturnsTask()" in each.get("operand", "") for each in listing["instructions"])
    # The thunk turns an exception into a faulted task.
    assert [each["type"] for each in handlers["clauses"] if each["kind"] == "catch"] == ["System.Exception"]


def test_edited_il_is_never_shown_as_current(cli, version, folder):
    with Debuggee(version, folder, DOTNET_MODIFIABLE_ASSEMBLIES="debug") as app:
        method = f"{app.method('debug')['method_desc']:x}"
        old_code = cli.complete(app.pid, f"dumpmd {method}")[0]["code"]
        assert app.ask("edit=12345") == "edited 12345"
        current, old = (cli.answers(app.pid, f"dumpil {address}")[0] for address in (method, old_code))
    assert (current["complete"], current["source"]) == (True, "replaced")
    check_instructions(current, [[0, "ldc.i4", 12345], [5, "ret", None]])
    assert "compiled from another version" in old["warnings"][0]


def test_il_against_sos(cli, app):
    """SOS misreads negative short operands, cuts types' names, and names no instantiations."""
    methods = [app.samples[name] for name in ("WithFunclets", "Tokens")] + app.il["plugins"]
    theirs = sos.analyze(app.core, [f"dumpil {method['method_desc']:x}" for method in methods])
    compared = 0
    for answer, text in zip(ask(cli, app.core, "dumpil", methods), theirs, strict=True):
        # In a heap dump it refuses some of the plugins' methods.
        if "is not a MethodDesc" in text:
            continue
        assert int(re.search(r"ilAddr = (\w+)", text)[1], 16) == int(answer["il_address"], 16)
        lines = re.findall(r"IL_(\w+): (\S+) (.*)", text)
        for ours, (offset, opcode, operand) in zip(answer["instructions"], lines, strict=True):
            assert (ours["offset"], ours["opcode"]) == (int(offset, 16), opcode)
            is_plain_call = ours.get("token", "").startswith("0x0a") and not re.search(r"[`,]|Empty", ours["operand"])
            if is_plain_call:
                assert re.sub(r"(\S{49})\S+::", r"\1::", ours["operand"]) == operand
                compared += 1
    assert compared > 20


def clause_lines(text):
    """SOS leaves the last name in place of a type that is not loaded, so names are compared apart."""
    lines = re.findall(r"^(?:EHHandler \d+: \w+|(?:Clause|Handler|Filter): .*)", text, re.MULTILINE)
    return [line.replace("`", "") for line in lines]


def test_ehinfo_against_sos(cli, app):
    bodies = runtime_logs.live_bodies(app) + runtime_logs.precompiled_bodies(app)
    starts = [body.start for body in bodies if body.name.isprintable() and not body.may_be_collected]
    # SOS shows a method's current body whatever the address, and knows nothing of cold parts.
    sites = [
        site
        for site in cli.look_up(app.core, starts)
        if site["kind"] in ("jit", "readytorun")
        and "cold_start" not in site
        and any(each["active"] and each["start"] == site["start"] for each in site["versions"])
    ]
    # SOS is slow, so it sees only a sample of the bodies that have no clauses.
    answers = cli.complete(app.core, *(f"ehinfo {site['start']}" for site in sites))
    sites = [site for i, site in enumerate(sites) if answers[i]["clauses"] or i % 20 == 0]
    commands = [f"ehinfo {site['start']}" for site in sites]
    transcript = cli.run(app.core, *commands)
    assert transcript.status == 0, transcript.stderr
    ours = transcript.stdout.split("MethodDesc: ")[1:]
    with_clauses = []
    for site, text, theirs in zip(sites, ours, sos.analyze(app.core, commands), strict=True):
        assert clause_lines(text) == clause_lines(theirs), site["method"]
        with_clauses += [site["kind"]] * bool(clause_lines(text))
        if site["method"].startswith("Zoo.IlSamples.Nested"):
            assert re.search(r"EHHandler 0: .*\)", theirs)[0] in text
    assert min(with_clauses.count("jit"), with_clauses.count("readytorun")) > 5


def caught(clauses):
    return [each["type"].replace("/", "+") for each in clauses if each["kind"] == "catch"]


def test_ehinfo_of_each_kind_of_body(cli, app):
    nested = caught(app.samples["Nested"]["clauses"])
    precompiled = next(body for body in runtime_logs.precompiled_bodies(app) if "Entry::Guarded" in body.description)
    guarded = next(each for each in app.il["plugins"] if each["name"] == "Guarded")
    emitted = caught(app.il["emitted"][0]["clauses"])
    cases = [
        (runtime_logs.body_of(app, "IlSamples::Nested", "osr"), nested),
        (runtime_logs.body_of(app, "IlSamples::Nested", "tier0"), nested),
        (runtime_logs.body_of(app, "dynamicClass::Guarded("), emitted),
        (runtime_logs.body_of(app, "Made.Even::Guarded0("), emitted),
        (precompiled, caught(guarded["clauses"])),
    ]
    answers = cli.complete(app.core, *(f"ehinfo {body.probes[1]:x}" for body, _ in cases))
    for (body, types), answer in zip(cases, answers, strict=True):
        assert (int(answer["start"], 16), caught(answer["clauses"])) == (body.start, types)
        # Each handler and filter is a funclet, which the unwind info also records.
        entries = [each[part] for each in answer["clauses"] for part in each.keys() & {"handler", "filter"}]
        sites = cli.look_up(app.core, [int(entry["start"], 16) for entry in entries])
        assert [(site["funclet_start"], site["offset"]) for site in sites] == [
            (entry["start"], entry["start_offset"]) for entry in entries
        ]
    assert int(sites[0]["address"], 16) >= int(sites[0]["cold_start"], 16)
