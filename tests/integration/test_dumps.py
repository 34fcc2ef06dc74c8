"""Dumps on a machine that lacks their files, and dumps that are damaged."""

import os
import re
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from harness import paths, runtime_logs
from harness.core_editor import CoreEditor
from harness.debuggee import Debuggee
from harness.sharing import on_demand


@pytest.fixture(scope="module")
def orphans(tmp_path_factory):
    """Gives a runtime's crash dump and full dump, after its files and the app's have moved away."""

    def make(folder, version):
        home = folder / "app home é"
        shutil.copytree(paths.runtime_root(version), home / "dotnet")
        shutil.copytree(paths.ZOO.parent, home / "app")
        crash = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(folder / "crash.core")}
        with Debuggee(version, folder, app=home / "app/Zoo.dll", root=home / "dotnet", **crash) as zoo:
            zoo.settle()
            full = zoo.dump("full")
            bodies = [body for body in runtime_logs.live_bodies(zoo) if not body.may_be_collected]
            zoo.send("crash")
            assert zoo.process.wait() == -signal.SIGABRT
        sysroot = folder / "sysroot"
        (sysroot / folder.relative_to("/")).mkdir(parents=True)
        moved = home.rename(sysroot / home.relative_to("/"))
        return SimpleNamespace(
            zoo=zoo,
            crash=folder / "crash.core",
            full=full,
            bodies=bodies,
            sysroot=sysroot,
            framework=paths.framework(version, moved / "dotnet"),
        )

    yield from on_demand(tmp_path_factory, make)


def check_bodies(front_end, core, bodies, **options):
    results = front_end.look_up(core, [body.start for body in bodies], **options)
    assert [(each["size"], each["tier"]) for each in results] == [(body.size, body.tier) for body in bodies]
    assert all(f".{body.name}" in each["method"] for body, each in zip(bodies, results, strict=True))


def test_a_full_dump_needs_no_file(front_end, orphans, version):
    orphan = orphans(version)
    check_bodies(front_end, orphan.full, orphan.bodies + runtime_logs.precompiled_bodies(orphan.zoo)[:1000])


def test_a_crash_dump_with_its_files_under_search(front_end, orphans, version):
    orphan = orphans(version)
    check_bodies(
        front_end, orphan.crash, orphan.bodies + runtime_logs.precompiled_bodies(orphan.zoo), search=[orphan.framework]
    )


def test_search_as_a_sysroot(cli, orphans):
    orphan = orphans(paths.NET10)
    assert cli.complete(orphan.crash, "clrinfo", search=[orphan.sysroot])[0]["runtime"]["file_used"] == str(
        orphan.framework / "libcoreclr.so"
    )


def test_libcoreclr_alone_is_enough_for_jit_code(cli, orphans, version, folder):
    orphan = orphans(version)
    shutil.copy(orphan.framework / "libcoreclr.so", folder)
    check_bodies(cli, orphan.crash, orphan.bodies, search=[folder])


def test_missing_then_wrong_then_right_libcoreclr(front_end, orphans):
    orphan = orphans(paths.NET10)
    notes = subprocess.check_output(["readelf", "-n", orphan.framework / "libcoreclr.so"], text=True)
    wrong = paths.framework("10.0.0")
    (missing,) = front_end.answers(orphan.crash, "codeheaps")
    (mismatched,) = front_end.answers(orphan.crash, "codeheaps", search=[wrong])
    for answer in (missing, mismatched):
        assert answer["error"]["code"] == "missing_file"
        for part in ("libcoreclr.so", re.search(r"Build ID: (\w+)", notes)[1], "--search DIR", "setclrpath DIR"):
            assert part in answer["error"]["message"]
    assert f"{wrong.resolve()}/libcoreclr.so is another build" in mismatched["error"]["message"]
    assert front_end.complete(orphan.crash, f"setclrpath '{orphan.framework}'", "codeheaps", search=[wrong])[1]["heaps"]


def test_a_debugger_recovers_once_the_folder_is_named(debugger, orphans):
    orphan = orphans(paths.NET10)
    failed, _, answer = debugger.answers(orphan.crash, "codeheaps", f"setclrpath '{orphan.framework}'", "codeheaps")
    assert (failed["complete"], answer["complete"]) == (False, True)


def test_a_net11_crash_dump_lists_its_heaps_with_no_file(front_end, orphans):
    assert len(front_end.complete(orphans(paths.NET11).crash, "codeheaps")[0]["heaps"]) >= 4


def test_without_its_assembly_ready_to_run_code_is_right_or_unknown(cli, orphans, version, folder):
    orphan = orphans(version)
    shutil.copy(orphan.framework / "libcoreclr.so", folder)
    shutil.copy(
        paths.framework("10.0.0" if version != "10.0.0" else paths.NET10) / "System.Private.CoreLib.dll", folder
    )
    bodies = runtime_logs.precompiled_bodies(orphan.zoo)
    transcript = cli.run(
        orphan.crash, "ip2md - --json", search=[folder], stdin="".join(f"{body.probes[1]:x}\n" for body in bodies)
    )
    (answer,) = transcript.answers
    assert (transcript.status, answer["complete"]) == (3, False)
    assert any("System.Private.CoreLib.dll is another build" in warning for warning in answer["warnings"])
    known = [(body, each) for body, each in zip(bodies, answer["results"], strict=True) if each["kind"] != "unknown"]
    assert 0 < len(known) < len(bodies)
    assert all(each["start"] == hex(body.start) and f".{body.name}" in each["method"] for body, each in known)


def test_a_file_that_is_overwritten_while_in_use(gdb, orphans, folder):
    orphan = orphans(paths.NET10)
    library = shutil.copy(orphan.framework / "libcoreclr.so", folder)
    lines = ["codeheaps --json", f"shell truncate -s 0 {library}", "codeheaps -methods --json"]
    before, after = gdb.launched(orphan.crash, lines, search=[folder]).answers
    assert (before["complete"], after["error"]["code"]) == (True, "missing_file")


def test_a_recorded_path_that_is_no_regular_file(cli, orphans, folder):
    os.mkfifo(folder / "libcoreclr.so")
    assert cli.answers(orphans(paths.NET10).crash, "codeheaps", search=[folder])[0]["error"]["code"] == "missing_file"


def editor_of(cli, zoo, folder):
    """An editor on a copy of the full dump, and the address of its descriptor."""
    core = zoo.targets["full"]
    return CoreEditor(core, folder / "edited.core"), int(cli.complete(core, "clrinfo")[0]["runtime"]["descriptor"], 16)


def test_cyclic_heap_list(front_end, cli, zoo, folder):
    editor, descriptor = editor_of(cli, zoo, folder)
    heaps = cli.complete(editor.path, "codeheaps")[0]["heaps"]
    editor.set_pointer(
        int(heaps[2]["node"], 16) + editor.field(descriptor, "CodeHeapListNode", "Next"), int(heaps[1]["node"], 16)
    )
    transcript = front_end.run(editor.path, "codeheaps --json", "codeheaps", "eeversion --json")
    answer, later = transcript.answers
    assert (answer["heaps"], answer["complete"], later["complete"]) == (heaps[:3], False, True)
    assert len(answer["warnings"]) == 1
    assert "warning: partial answer: the list of code heaps is cyclic" in transcript.stderr
    assert transcript.status == (3 if front_end is cli else 0)


def test_unknown_heap_type(cli, zoo11, folder):
    editor, descriptor = editor_of(cli, zoo11, folder)
    heaps = cli.complete(editor.path, "codeheaps")[0]["heaps"]
    editor.write(int(heaps[0]["address"], 16) + editor.field(descriptor, "CodeHeap", "HeapType"), b"\x07")
    first, *rest = cli.answers(editor.path, "codeheaps")[0]["heaps"]
    assert (first["kind"], first["methods"], first["committed"], rest) == (
        "unknown",
        heaps[0]["methods"],
        None,
        heaps[1:],
    )


def test_unknown_contract_version(front_end, cli, zoo, folder):
    editor, descriptor = editor_of(cli, zoo, folder)
    old, new = (b"2", b"7") if zoo.version.startswith("10.") else (b'"c1"', b'"c7"')
    editor.edit_descriptor(descriptor, b'"ExecutionManager":' + old, b'"ExecutionManager":' + new)
    info, modules, heaps = front_end.answers(editor.path, "clrinfo", "clrmodules", "codeheaps")
    assert (modules["complete"], heaps["error"]["code"]) == (True, "unsupported")
    assert "7 of the ExecutionManager contract" in heaps["error"]["message"]
    assert "newer clrlens" in heaps["error"]["message"]
    assert {"code-lookup", "code-heaps"} <= {each["name"] for each in info["features"] if not each["on"]}


def test_a_supplement_that_does_not_fit(cli, zoo10, folder):
    editor, _ = editor_of(cli, zoo10, folder)
    manager = cli.complete(editor.path, "codeheaps")[0]["managers"][0]
    address = int(manager["address"], 16)
    # As if a servicing release had moved the list's head by one word.
    editor.write(address + 16, editor.read(address + 8, 16))
    body = runtime_logs.body_of(zoo10, "Tiers::Cold")
    lookup, heaps = cli.answers(editor.path, f"ip2md {body.start:x}", "codeheaps")
    assert "the net10-x64 supplement does not fit" in heaps["error"]["message"]
    assert (lookup["results"][0]["method"], lookup["results"][0]["heap"], lookup["complete"]) == (
        "Zoo.Tiers.Cold(Int32)",
        None,
        False,
    )


def test_metadata_that_is_being_edited(cli, zoo11, folder):
    """Without its saved copy, a module's metadata is read from the runtime's own tables, as after hot reload."""
    editor, descriptor = editor_of(cli, zoo11, folder)
    commands = [
        f"dumpmd {zoo11.method('emit')['method_desc']:x}",
        "name2ee Emitted!Made.Up+Nested.Answer",
        "name2ee Emitted!Made.Up.Other",
    ]
    expected = cli.complete(editor.path, *commands)
    editor.set_pointer(
        int(expected[0]["module_address"], 16) + editor.field(descriptor, "Module", "DynamicMetadata"), 0
    )
    assert cli.complete(editor.path, *commands) == expected


def test_damaged_metadata_gives_a_token(cli, zoo10, folder):
    editor, _ = editor_of(cli, zoo10, folder)
    module = cli.complete(editor.path, "clrmodules -n ^Zoo")[0]["modules"][0]
    base = int(module["base"], 16)
    editor.write(base + editor.read(base, module["size"]).index(b"BSJB"), b"????")
    method = zoo10.method("Cold")
    (answer,) = cli.answers(editor.path, f"dumpmd {method['method_desc']:x}")
    assert (answer["method"], answer["complete"]) == (f"<Zoo.dll!0x{method['token']:08x}>", False)
    assert "metadata of Zoo.dll" in answer["warnings"][0]


@pytest.mark.parametrize("kept", [0.0001, 0.01, 0.5, 0.9, 0.999])
def test_truncated_dump_is_never_silently_short(cli, zoo, folder, kept):
    whole = zoo.targets["heap"]
    cut = shutil.copy(whole, folder / "cut.core")
    os.truncate(cut, int(whole.stat().st_size * kept))
    (answer,) = cli.answers(cut, "codeheaps -methods")
    if answer["complete"]:
        assert [answer] == cli.complete(whole, "codeheaps -methods")
    else:
        assert re.search("truncated|cut short", answer.get("error", {}).get("message") or answer["warnings"][0])
