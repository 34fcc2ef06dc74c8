"""clrmaps and clraddr, against the debuggee's report and the kernel's list of mappings, with both sizes of page."""

import pytest
import test_memory_map
from harness import paths
from test_memory_map import bounds, region_at

pytestmark = pytest.mark.arm64


@pytest.fixture(params=[(paths.NET10, "memory"), *((version, "memory-16k") for version in paths.MAJORS)], ids="-".join)
def memory(request, arm64):
    memory = arm64(*request.param)
    memory.places = memory.report["places"]
    assert memory.page_size() == (16384 if request.param[1].endswith("-16k") else 4096)
    return memory


@pytest.mark.parametrize("kind", ["heap", "full", "kernel"])
def test_each_reported_place_is_named(cli, memory, kind):
    test_memory_map.check_addresses(cli, memory.dump(kind), memory)


def test_debuggers_name_the_same(debugger, memory):
    test_memory_map.check_addresses(debugger, memory.core, memory)


def test_regions_are_the_kernels_mappings(cli, memory):
    (answer,) = cli.complete(memory.dump("full"), "clrmaps")
    blocks = [each for each in answer["regions"] if each["name"] == "large block"]
    assert sum(each["reserved"] for each in blocks) == memory.mapped_by_malloc
    page_size = memory.page_size()
    known = [each for each in answer["regions"] if each["kind"] != "other"]
    assert [each for each in known if any(edge % page_size for edge in bounds(each))] == []
    for each in memory.mappings("full"):
        if each.permissions.startswith("---") or each.start == memory.places["library as data"]:
            continue
        if each.path in ("[heap]", "[stack]"):
            region = region_at(answer, each.start)
            assert bounds(region) == (each.start, each.end)
            assert region["kind"] == {"[heap]": "malloc-arena", "[stack]": "thread-stack"}[each.path]
        elif each.path == "[vdso]":
            region = region_at(answer, each.start)
            assert (bounds(region), region["name"]) == ((each.start, each.end), each.path)
        elif each.path.endswith(".dll") or ".so" in each.path:
            kinds = {region_at(answer, address)["kind"] for address in (each.start, each.end - 1)}
            assert kinds == {"managed-image" if each.path.endswith(".dll") else "native-image"}, each
