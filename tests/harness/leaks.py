"""The Leaks debuggee."""

from harness import paths
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep

CHAIN_LENGTH = 50_000


class Leaks(Debuggee):
    def __init__(self, version, folder):
        # Each processor has its own queue of timers.
        super().__init__(version, folder, paths.LEAKS, DOTNET_PROCESSOR_COUNT="1")
        wait_until_asleep(self.pid)
        self.core = self.dump("heap")
        self.known = {name: f"{self.handle_target(handle):x}" for name, handle in self.report["handles"].items()}
