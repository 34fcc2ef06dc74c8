"""pe, against what the debuggee says of its own exceptions, and dotnet-dump."""

import re
import struct

import pytest
from harness import sos
from harness.core_editor import CoreEditor


def address_of(scenes, own):
    with open(f"/proc/{scenes.pid}/mem", "rb") as memory:
        memory.seek(own["handle"])
        return struct.unpack("<Q", memory.read(8))[0]


def flattened(own, parent=None):
    yield own, parent
    for inner in own["inner"]:
        yield from flattened(inner, own)


@pytest.mark.parametrize("kind", ["live", "heap"])
def test_exceptions_equal_the_debuggees_own_view(front_end, scenes, kind):
    samples = scenes.exceptions.values()
    answers = front_end.complete(scenes.target(kind), *(f"pe {address_of(scenes, own):x}" for own in samples))
    assert [len(answer["exceptions"]) for answer in answers] == [2, 1, 1, 1, 4]
    for sample, answer in zip(samples, answers, strict=True):
        for (own, parent), ours in zip(flattened(sample), answer["exceptions"], strict=True):
            assert (int(ours["address"], 16), ours["type"]) == (address_of(scenes, own), own["type"])
            assert ours["parent"] == (parent and hex(address_of(scenes, parent)))
            assert int(ours["hresult"], 16) == own["hresult"] & 0xFFFFFFFF
            # An aggregate's Message is computed from those inside it.
            assert ours["message"] == (own["message"] or "One or more errors occurred.")
            assert [(each["file"], each["line"] or 0) for each in ours["frames"]] == [
                (each["file"], each["line"]) for each in own["frames"]
            ]
            for frame, expected in zip(ours["frames"], own["frames"], strict=True):
                assert re.search(rf"\.{re.escape(expected['name'])}[(\[]", frame["method"])


def test_the_text_has_the_labels_of_sos_and_is_safe_for_a_terminal(cli, scenes):
    wrapped, aggregate, rethrown = (
        address_of(scenes, scenes.exceptions[name]) for name in ("wrapped", "aggregate", "async")
    )
    (theirs,) = sos.analyze(scenes.full, [f"pe {wrapped:x}"])
    ours = cli.run(scenes.heap, f"pe -nested -lines {wrapped:x}").stdout
    for label in ("Exception object", "Exception type", "Message", "HResult"):
        assert sos.labelled(ours)[label] == sos.labelled(theirs)[label]
    assert "\x1b" not in cli.run(scenes.heap, f"pe {aggregate:x}").stdout
    assert cli.run(scenes.heap, f"pe {rethrown:x}").stdout.count("--- End of stack trace from previous location") == 2


def test_the_current_exception_comes_with_those_whose_handlers_run(front_end, scenes):
    commands = [line for name in ("nested", "plain") for line in (f"setthread -t {scenes.os_id(name)}", "pe")]
    _, nested, _, none = front_end.complete(scenes.heap, *commands)
    assert [(each["relation"], each["message"]) for each in nested["exceptions"]] == [
        ("thrown", "second"),
        ("nested", "first"),
    ]
    assert none["exceptions"] == []


def test_what_is_no_exception_is_refused(cli, scenes10):
    frames = cli.complete(scenes10.heap, f"setthread -t {scenes10.os_id('variables')}", "clrstack -p")[1]["threads"][0][
        "frames"
    ]
    receiver = next(frame for frame in frames if ".Hold(" in frame["method"])["parameters"][0]
    for address, cause in (
        (receiver["raw"], "is not an exception"),
        (receiver["address"], "is not an object"),
        ("10", "0x10"),
    ):
        transcript = cli.run(scenes10.heap, f"pe {address}")
        assert (transcript.status, cause in transcript.stderr, "clrthreads" in transcript.stderr) == (1, True, True)


def test_an_exception_that_is_its_own_cause_is_listed_to_an_end(cli, scenes10, folder):
    core = CoreEditor(scenes10.full, folder / "cycle.core")
    header = int(cli.complete(core.path, "clrinfo")[0]["runtime"]["descriptor"], 16)
    outer, inner = (address_of(scenes10, own) for own, _ in flattened(scenes10.exceptions["wrapped"]))
    core.set_pointer(inner + core.field(header, "Exception", "_innerException"), outer)
    exceptions = cli.complete(core.path, f"pe {outer:x}")[0]["exceptions"]
    assert [int(each["address"], 16) for each in exceptions] == [outer, inner, outer]
