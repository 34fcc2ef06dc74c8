"""The web service of the walk-throughs, and the requests that bring out each of its defects."""

import contextlib
import http.client
import threading
import time
import urllib.parse

from harness import paths
from harness.debuggee import TIMEOUT, Debuggee
from harness.scenes import wait_until_asleep

QUEUED_TRANSFERS = 3


class Shop(Debuggee):
    def __init__(self, version, folder):
        self.crash_dump = folder / "crash.core"
        self.connections = []
        settings = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(self.crash_dump)}
        # With enough workers the pool does not grow meanwhile.
        settings |= {"DOTNET_PerfMapEnabled": "0", "DOTNET_ThreadPool_ForceMinWorkerThreads": "10"}
        super().__init__(version, folder, paths.SHOP, **settings)

    def begin(self, path):
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(self.report["url"]).netloc, timeout=TIMEOUT)
        self.connections.append(connection)
        connection.request("GET", path)
        return connection

    def get(self, path):
        with contextlib.closing(self.begin(path)) as connection:
            response = connection.getresponse()
            assert response.status == 200
            return response.read().decode()

    def crash(self):
        self.get("/order?country=DE")
        self.begin("/order?country=CH")
        self.process.wait(TIMEOUT)
        return self.crash_dump

    def hang(self):
        """Two transfers deadlock, and the others queue behind them."""
        self.transfer([0, 1])
        self.transfer([0] * QUEUED_TRANSFERS)

    def transfer(self, sources):
        expected = int(self.get("/waiting")) + len(sources)
        for source in sources:
            self.begin(f"/transfer?from={source}&to={1 - source}")
        deadline = time.monotonic() + TIMEOUT
        while int(self.get("/waiting")) < expected:
            assert time.monotonic() < deadline, "the transfers do not arrive"
        wait_until_asleep(self.pid)

    def leak(self, carts):
        for _ in range(carts):
            self.get("/cart")
        assert self.ask("collect") == "collected"
        wait_until_asleep(self.pid)

    @contextlib.contextmanager
    def searching(self):
        stop = threading.Event()

        def search():
            while not stop.is_set():
                self.get("/search?text=prodcut+nubmer+4711")

        self.get("/search?text=first")
        caller = threading.Thread(target=search)
        caller.start()
        try:
            yield
        finally:
            stop.set()
            caller.join()

    def close(self):
        super().close()
        for connection in self.connections:
            connection.close()
