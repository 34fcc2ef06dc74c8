"""The Objects debuggee, and clrlens's values in the form of its report."""

import json
import struct

import pytest

from harness import paths
from harness.core_editor import CoreReader
from harness.debuggee import Debuggee
from harness.scenes import wait_until_asleep
from harness.sharing import on_demand

SAMPLES = "Objects.Samples"


class Objects(Debuggee):
    """Its dump is from before it reflected on itself, so fewer types are loaded there than in the process."""

    def __init__(self, version, folder):
        super().__init__(version, folder, paths.OBJECTS)
        wait_until_asleep(self.pid)
        self.core = self.dump("heap")
        self.reader = CoreReader(self.core)
        self.truth = json.loads(self.ask("describe"))
        self.targets = {"live": self.pid, "heap": self.core}

    def address(self, name):
        """Of a sample, in the dump."""
        return self.reader.pointer(self.report["handles"][name])


@pytest.fixture(scope="session")
def all_objects(tmp_path_factory):
    """Gives a runtime's shared process. Tests must not change it."""

    def make(folder, version):
        return Objects(version, folder)

    yield from on_demand(tmp_path_factory, make)


@pytest.fixture
def objects(all_objects, version):
    return all_objects(version)


@pytest.fixture
def objects10(all_objects):
    return all_objects(paths.NET10)


def sample(name, path=""):
    return f'"{SAMPLES}.All[{name}]{path}"'


def scalar_text(value):
    kind, content = value["kind"], value["value"]
    if kind in ("string", "char"):
        assert not value.get("cut")
        return content.encode("utf-16-le", "surrogatepass").hex()
    if kind == "real" and content != "NaN":
        real, whole = ("<f", "<I") if value["type"] == "System.Single" else ("<d", "<Q")
        return str(struct.unpack(whole, struct.pack(real, float(content)))[0])
    return f"{content} local" if value.get("local") else str(content)


def described(value):
    """What the debuggee's Report.Describe gives for the same value."""
    if value["kind"] == "null":
        return None
    result = {"type": "function pointer" if value["type"].endswith(")") else value["type"]}
    if "value" in value:
        return result | {"text": scalar_text(value)}
    assert not value.get("cut")
    if "items" in value:
        assert len(value["items"]) == value["count"]
        result["items"] = [described(item) for item in value["items"]]
    if value["kind"] == "dictionary":
        result["keys"] = [described(item["key"]) for item in value["items"]]
    fields = [
        [field["name"], described(field)]
        for field in value.get("fields", [])
        if field.get("storage", "instance") == "instance"
        and not ("items" in value and field.get("owner", "").startswith("System."))
    ]
    return result | {"fields": fields} if fields or "items" not in value else result


def by_name(answer):
    return {field["source_name"]: field for field in answer["fields"]}
