"""Dumps and scripts for the programs of tests/robustness."""

import contextlib
import json
import re
import subprocess

from harness import paths
from harness.debuggee import Debuggee
from harness.profiles import COUNT_ALL
from harness.scenes import Scenes, crash, wait_until_asleep

SANITIZED = paths.ROOT / "build-sanitize/bin"
OPTIMIZED = paths.ROOT / "build/bin"

# Commands that read no dump. Every other must be in ARGUMENTS.
NOT_FOR_DUMPS = {
    "bpmd",
    "clrprof",
    "clrsignals",
    "help",
    "jittrace",
    "ps",
    "setclrpath",
    "setsymbolserver",
    "stoponthrow",
}

# A run takes one line of each command. A line with a {place} is repeated for each of the dump's.
ARGUMENTS = {
    "triage": ["", "-quick"],
    "clrinfo": [""],
    "eeversion": [""],
    "clrmodules": ["-verbose"],
    "clrfiles": [""],
    "threads": [""],
    "setthread": ["{thread}"],
    "clrthreads": ["", "-live -special -managedexception"],
    "clrstack": ["-all", "-all -a -r", "-f -nofold"],
    "pstacks": ["", "-allthreads"],
    "pe": ["", "-nested -lines {exception}"],
    "clrcrash": [""],
    "dumpstackobjects": ["", "-all -roots"],
    "ip2md": ["{ip}"],
    "clru": ["{ip}"],
    "ehinfo": ["{ip}"],
    "dumpil": ["{method}"],
    "dumpmd": ["{method}"],
    "dumpmt": ["-md {type}"],
    "dumpclass": ["-depth 2 {type}"],
    "name2ee": ["{module}!{method_name}", "{module}!{type_name}"],
    "codeheaps": ["", "-methods", "-stat", "-holders"],
    "clrperfmap": ["/dev/null"],
    "clrsymbols": ["on"],
    "dumppgo": ["-source dynamic -details -limit 20", "-source dynamic -write /dev/null", "{method}"],
    "eeheap": [""],
    "gcheapstat": [""],
    "dumpheap": ["-stat", "-live -retained -stat", "-strings", "-duplicates", "-thinlock", "-min 400"],
    "verifyheap": [""],
    "gcwhere": ["{array}"],
    "dumpobj": ["-depth 3 {object}", "-refs {delegate}", "-depth 2 {task}"],
    "dumpvc": ["{struct}"],
    "dumparray": ["-details -length 20 {array}"],
    "dumpdelegate": ["{delegate}"],
    "dumpexceptions": [""],
    "gcroot": ["{delegate}", "-type System.String"],
    "referrers": ["{delegate}"],
    "retained": ["", "{array}"],
    "objsize": ["-stat {delegate}"],
    "heapdiff": ["{dump}"],
    "gchandles": ["", "-stat"],
    "finalizequeue": ["-detail", "-allready"],
    "syncblk": ["-all"],
    "clrhang": ["-all", "-dot /dev/null"],
    "dumpasync": ["-fields", "-coalesce", "-stats", "-tasks -completed"],
    "taskstate": ["{task}"],
    "threadpool": ["-wi -ti"],
    "threadpoolqueue": [""],
    "timerinfo": [""],
    "clrmaps": ["", "-summary"],
    "clraddr": ["{address}"],
}


@contextlib.contextmanager
def started(name, version, folder):
    match name:
        case "stacks":
            process = Scenes(version, folder)
        case "tasks":
            build = "tasks-runtime-async" if version == paths.NET11 else "tasks"
            process = Debuggee(version, folder, paths.DEBUGGEES / build / "Tasks.dll")
        case "zoo":
            process = Debuggee(version, folder, **COUNT_ALL)
        case _:
            process = Debuggee(version, folder, {"hangs": paths.HANGS, "objects": paths.OBJECTS}[name])
    with process:
        if name == "hangs":
            for scene in ["Ring=2", "Mixed", "Pulsed", "Abandoned", "Finalizer"]:
                process.ask(scene)
        if name != "tasks":
            wait_until_asleep(process.pid)
        yield process


SUBJECTS = ["zoo", "stacks", "objects", "hangs", "tasks", "crash"]


def make_dump(name, version, folder):
    """Zoo's is a full dump, in which the metadata and the precompiled code can be damaged too."""
    if name == "crash":
        return crash(version, "unhandled", folder)[0]
    with started(name, version, folder) as process:
        return process.dump("full" if name == "zoo" else "heap", "subject.core")


def spread(items, count):
    items = list(dict.fromkeys(items))
    return items[:: -(-len(items) // count)] if items else []


def find_places(cli, dump):
    stacks, heap, types, exceptions = cli.answers(dump, "clrstack -all", "dumpheap", "dumpheap -stat", "dumpexceptions")
    frames = [frame for thread in stacks["threads"] for frame in thread["frames"] if frame["kind"] == "managed"]
    own = [frame for frame in frames if frame["file"]]
    samples = {each["mt"]: each["address"] for each in heap["objects"]}
    named = [(each["name"], each["mt"]) for each in types["types"] if each["name"] != "Free"]

    def of(pattern, count):
        return spread([table for name, table in named if re.search(pattern, name)], count)

    def objects(pattern, count):
        return [samples[table] for table in of(pattern, count)]

    not_system = r"^(?!System|Microsoft|Interop|Internal)"
    some = spread([frame["ip"] for frame in own], 3) + spread([frame["ip"] for frame in frames], 2)
    (box,) = of(r"^System\.(Int32|Boolean|Int64|Guid)$", 1) or [None]
    type_name, _, method = own[-1]["method"].partition("(")[0].rpartition(".")
    return {
        "dump": [dump],
        "thread": spread([thread["number"] for thread in stacks["threads"] if thread["frames"]], 3),
        "ip": some,
        "method": [*spread([frame["method_desc"] for frame in own], 3), frames[0]["method_desc"]],
        "module": [own[-1]["module"]],
        "type_name": [type_name],
        "method_name": [f"{type_name}.{method}"],
        "type": of(not_system, 3) + of(r"^System\.Collections\.Generic\.Dictionary<", 1),
        "object": objects(not_system, 8) + objects(r"^System\.Collections\..*>$", 10),
        "array": objects(r"\]$", 4),
        "delegate": objects(r"^System\.(Func|Action|Threading\.\w*(Start|Callback))(<.*>)?$", 2),
        "task": objects(r"^System\.Threading\.Tasks\.Task(<[^+]*>)?$|\+AsyncStateMachineBox<.*>$", 2)
        or ["-value 1000000"],
        "exception": spread([each["address"] for each in exceptions["exceptions"][::-1]], 2),
        "struct": [f"{box} {int(samples[box], 16) + 8:x}"] if box else [],
        "address": [" ".join([*some, *objects(".", 4), *of(".", 2), own[0]["method_desc"], own[0]["sp"]])],
    }


def write_script(cli, dump, path, most=None):
    """`most` bounds the lines of each command."""
    places = find_places(cli, dump)
    script = []
    for command, forms in ARGUMENTS.items():
        lines = []
        for form in forms:
            names = re.findall(r"\{(\w+)\}", form)
            rows = zip(*(places[name] for name in names), strict=True) if names else [()]
            lines += [f"{command} {form.format_map(dict(zip(names, row, strict=True)))}".strip() for row in rows]
        assert lines, f"{dump} has nothing for {command}"
        script += lines[:most]
    path.write_text("".join(f"{line}\n" for line in script))
    return path


def run_program(program, *arguments):
    """Gives its totals. The message of a finding has the arguments that reproduce it."""
    command = [str(each) for each in [paths.existing(program), *arguments]]
    done = subprocess.run(command, capture_output=True, env=paths.clean_environment())
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, f"{' '.join(command)}\n{output[:20000]}"
    lines = done.stdout.decode().splitlines()
    return json.loads(lines[-1]) | {
        "refused": [line.split()[1].rstrip(":") for line in lines if line.startswith("REFUSED")]
    }
