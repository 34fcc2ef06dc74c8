"""Every command that reads a dump, for holding one dump of a process to another."""

import re
from types import SimpleNamespace

from harness import dump_kinds

WHOLE_PROCESS = [
    "clrstack -all -a",
    "clrstack -all -f",
    "pstacks",
    "clrthreads",
    "threads",
    "clrhang -all",
    "syncblk -all",
    "dumpasync -tasks",
    "threadpool",
    "threadpoolqueue",
    "timerinfo",
    "dumpexceptions",
    "dumpheap -stat",
    "dumpheap -stat -live",
    "dumpheap -strings -stat",
    "eeheap",
    "gcheapstat",
    "verifyheap",
    "retained",
    "gcroot -type System.Threading.Thread",
    "gchandles",
    "finalizequeue",
    "dumpstackobjects -all",
    "dumpstackobjects",
    "codeheaps -methods",
    "codeheaps -stat",
    "dumppgo -details",
    "name2ee System.Threading.Thread.Sleep",
    "dumpclass System.AppContext",
    "clrmodules",
    "eeversion",
]
ON_CODE = ["ip2md", "ehinfo", "dumpil"]
ON_OBJECT = ["dumpobj -depth 2", "gcwhere", "gcroot", "referrers", "objsize", "clraddr"]


def for_dump(cli, reference):
    """The commands, with addresses from a dump that has everything."""
    stacks, census = cli.complete(reference, "clrstack -all", "dumpheap -stat")
    frames = [frame for thread in stacks["threads"] for frame in thread["frames"] if frame.get("module")]
    calls = list({frame["method"]: int(frame["ip"], 16) - 1 for frame in frames}.values())
    assert len(calls) > 3
    commands = [f"{command} {address:x}" for command in ON_CODE for address in calls[:: len(calls) // 8 + 1]]

    tables = {each["name"]: each["mt"] for each in census["types"]}
    names = ["System.Threading.Thread", "System.OutOfMemoryException", "System.Object[]"]
    names.append(next(name for name in tables if re.fullmatch(r"System\.(Action|Func|EventHandler)(<.*>)?", name)))
    listings = cli.complete(reference, *(f"dumpheap -mt {tables[name]}" for name in names))
    thread, exception, array, delegate = (listing["objects"][0]["address"] for listing in listings)
    commands += [f"{command} {thread}" for command in ON_OBJECT]
    commands += [f"dumpmt -md {tables[names[0]]}", f"pe {exception}", f"dumparray {array}", f"dumpdelegate {delegate}"]
    return WHOLE_PROCESS + commands


def answers(front_end, core, commands, **options):
    """The CLI stops at a command that fails."""
    found = []
    while len(found) < len(commands):
        transcript = front_end.run(core, *(f"{command} --json" for command in commands[len(found) :]), **options)
        assert transcript.answers, transcript.output[-3000:]
        found += transcript.answers
    return found


def comparable(value):
    """Each writer has its own order of threads, and so its own numbers for them."""
    if isinstance(value, list):
        items = [comparable(item) for item in value]
        is_threads = items and all(isinstance(item, dict) and "os_id" in item for item in items)
        return sorted(items, key=lambda item: item["os_id"] or 0) if is_threads else items
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if not (key == "number" and "os_id" in value)}
    return value


def take_moment(cli, app, kinds):
    """Dumps of the stopped process, and the answers on a full one. A core of the kernel's must come last."""
    dumps = {}
    for kind in ["full", *kinds]:
        # Threads that a writer has let go take a moment to be stopped again.
        dump_kinds.stop(app.pid)
        dumps[kind] = app.dump(kind, f"stopped-{kind}.core")
    commands = for_dump(cli, dumps["full"])
    expected = answers(cli, dumps["full"], commands)
    assert sum(answer["complete"] for answer in expected) > 0.9 * len(expected)
    return SimpleNamespace(app=app, dumps=dumps, commands=commands, answers=expected)


def check_kind(front_end, moment, kind, but=(), **options):
    """Hold a dump's answers to those of the full one."""
    found = answers(front_end, moment.dumps[kind], moment.commands, **options)
    for command, ours, theirs in zip(moment.commands, found, moment.answers, strict=True):
        assert command in but or comparable(ours) == comparable(theirs), command


def check_right_or_partial(front_end, moment, kind):
    found = answers(front_end, moment.dumps[kind], moment.commands)
    for command, ours, theirs in zip(moment.commands, found, moment.answers, strict=True):
        # As with any PDB that cannot be had, that is a warning and no gap.
        lacks_lines = any("loaded with an assembly's bytes is ignored" in each for each in ours["warnings"])
        assert not ours["complete"] or lacks_lines or comparable(ours) == comparable(theirs), command
    return found
