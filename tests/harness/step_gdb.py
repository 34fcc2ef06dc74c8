"""Run inside gdb, stopped at the first mark: steps to the second, and prints the stack's root at each instruction."""

import json

import gdb


def stack():
    frame = gdb.newest_frame()
    names = []
    while frame:
        names.append(frame.name() or "")
        frame = frame.older()
    return names


def walked():
    answer = json.loads(gdb.execute("clrstack --json", to_string=True))
    return answer["complete"] and [frame["method"] for frame in answer["threads"][0]["frames"]]


def step_to_mark(limit, walk_every):
    gdb.execute("set scheduler-locking step")
    mark = int(gdb.parse_and_eval("$pc"))
    for count in range(limit):
        gdb.execute("stepi", to_string=True)
        pc = int(gdb.parse_and_eval("$pc"))
        if pc == mark:
            return
        step = {"pc": pc, "names": stack(), "walked": walked() if count % walk_every == 0 else None}
        print("STEP", json.dumps(step))
