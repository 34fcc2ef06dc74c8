"""The Burn debuggee, and reading what clrprof says of it."""

import json
import math
from collections import Counter

from harness import paths
from harness.debuggee import Debuggee

BURN = paths.DEBUGGEES / "burn/Burn.dll"


class Burn(Debuggee):
    def __init__(self, version, folder, **settings):
        super().__init__(version, folder, BURN, **settings)

    def run_only(self, *commands):
        assert self.ask("stop") == "stop"
        for command in commands:
            assert self.ask(command) == command.split("=")[0]

    def times(self):
        return Counter(json.loads(self.ask("times")))


def read_folded(path):
    """Each stack, as a tuple from its root, with its samples."""
    lines = (line.rsplit(" ", 1) for line in path.read_text().split("\n")[:-1] if not line.startswith("#"))
    stacks = Counter()
    for stack, count in lines:
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def samples_in(stacks, *parts):
    """How many samples have, for each part, a frame that contains it."""
    return sum(count for stack, count in stacks.items() if all(any(part in frame for frame in stack) for part in parts))


def sampling_error(share, samples):
    """Four standard deviations, which chance passes once in 16,000 times."""
    return 4 * math.sqrt(share * (1 - share) / samples)
