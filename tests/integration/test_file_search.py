"""The order in which a dump's files are looked for on this machine, and clrfiles."""

import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from harness import front_ends, paths
from harness.debuggee import Debuggee
from harness.published import PublishedScenes
from harness.strays import ask, put, row
from harness.symbol_server import id_in_words, key_of


@pytest.fixture
def home(stray):
    """The folder that the dump records, for a test to fill."""
    stray.home.mkdir()
    yield stray.home
    shutil.rmtree(stray.home)


def listing(front_end, core, **options):
    return ask(front_end, core, "clrfiles", **options).answers[0]


def test_every_mapped_image_is_listed_with_its_id(cli, stray):
    answer = listing(cli, stray.heap, flags=["--search", stray.sysroot])
    assert (answer["complete"], answer["missing_images"]) == (True, 0)
    moved = {
        each: stray.sysroot / each[1:] if each.startswith(str(stray.home)) else Path(each) for each in stray.mapped
    }
    images = {
        each: file for each, file in moved.items() if file.is_file() and file.read_bytes()[:2] in (b"MZ", b"\x7fE")
    }
    assert len(images) > 20
    listed = [each for each in answer["files"] if each["kind"] != "pdb"]
    # createdump also records the path by which an assembly was loaded, which may go through a link.
    real = os.path.realpath
    assert {real(each["path"]): (real(each["found"]), each["id"]) for each in listed} == {
        each: (str(file), id_in_words(file)) for each, file in images.items()
    }
    assert row(answer, stray.pdb) == {
        "kind": "pdb",
        "place": "search",
        "path": str(stray.recorded(stray.pdb)),
        "id": id_in_words(stray.pdb),
        "found": str(stray.pdb),
        "problem": None,
    }
    assert answer["count"] == len(answer["files"])
    assert answer["missing_pdbs"] == sum(each["place"] == "missing" for each in answer["files"]) > 0


def test_missing_files_are_named_with_their_ids(cli_or_slow_debugger, stray10):
    transcript = ask(cli_or_slow_debugger, stray10.heap, "clrfiles -missing", "clrstack")
    missing, stack = transcript.answers
    assert ({each["place"] for each in missing["files"]}, missing["complete"]) == ({"missing"}, False)
    for file in (stray10.coreclr, stray10.corelib):
        assert (row(missing, file)["path"], row(missing, file)["id"]) == (
            str(stray10.recorded(file)),
            id_in_words(file),
        )
    assert f"{stray10.recorded(stray10.coreclr)} with {id_in_words(stray10.coreclr)}" in stack["error"]["message"]
    assert "setsymbolserver" in stack["error"]["message"]


def test_the_text_of_the_listing(cli, stray10):
    text = cli.run(stray10.heap, "clrfiles", search=[stray10.framework]).stdout
    assert f"elf  search    {stray10.recorded(stray10.coreclr)}\n{'':15}at {stray10.coreclr}\n" in text
    assert f"pe   missing   {stray10.recorded(stray10.app)}\n{'':15}with {id_in_words(stray10.app)}\n" in text


def test_a_full_dump_misses_no_image(cli, stray):
    answer = listing(cli, stray.full)
    assert (answer["complete"], answer["missing_images"]) == (True, 0)
    for file in (stray.coreclr, stray.corelib, stray.app):
        assert (row(answer, file)["place"], row(answer, file)["id"]) == ("memory", id_in_words(file))
    assert row(answer, stray.pdb)["place"] == "missing"


def copies_in_order(stray, folder, file):
    """Where a copy of the file goes for each step, and what clrfiles calls that."""
    return [
        ("recorded", stray.recorded(file)),
        ("search", folder / "first" / file.name),
        ("search", folder / "first" / stray.recorded(file).relative_to("/")),
        ("search", folder / "second" / key_of(file)),
        ("search", folder / "store" / key_of(file)),
        ("installed", folder / "dotnet/shared/Any.Framework/1.2.3" / file.name),
        ("cache", folder / "cache/symbols" / key_of(file)),
    ]


@pytest.mark.usefixtures("home")
def test_each_place_comes_before_the_next(cli, stray, folder):
    steps = [copies_in_order(stray, folder, file) for file in stray.one_of_each]
    put(stray.app, stray.recorded(stray.app))
    for file, copies in zip(stray.one_of_each, steps, strict=True):
        for _, path in copies:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(file)
    for step in zip(*steps, strict=True):
        _, answer, stacks = ask(
            cli,
            stray.heap,
            f"setsymbolserver -directory {folder}/store",
            "clrfiles",
            "clrstack -all",
            flags=["--search", folder / "first", "--search", folder / "second"],
            CLRLENS_DOTNET_ROOTS=f"/nowhere:{folder}/dotnet",
            CLRLENS_CACHE=folder / "cache",
        ).answers
        for file, (place, path) in zip(stray.one_of_each, step, strict=True):
            assert (row(answer, file)["place"], row(answer, file)["found"]) == (place, str(path))
            path.unlink()
        assert stray.has_lines(stacks)


@pytest.mark.usefixtures("home")
def test_another_build_is_refused_in_every_place(cli, stray, folder):
    others = [paths.framework("10.0.0") / file.name for file in (stray.coreclr, stray.corelib)]
    others.append(paths.DEBUGGEES / "relay/Relay.pdb")
    (folder / "store").mkdir()
    for file, other in zip(stray.one_of_each, others, strict=True):
        for _, path in copies_in_order(stray, folder, file):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(other)
    options = {"CLRLENS_DOTNET_ROOTS": folder / "dotnet", "CLRLENS_CACHE": folder / "cache"}
    answer = listing(cli, stray.heap, flags=["--search", folder / "first"], **options)
    for file in (stray.coreclr, stray.corelib):
        assert (row(answer, file)["place"], row(answer, file)["problem"]) == (
            "missing",
            f"{stray.recorded(file)} is another build",
        )
    put(stray.app, stray.recorded(stray.app))
    flags = ["--search", folder / "first", "--search", stray.framework]
    answer, stacks = ask(cli, stray.heap, "clrfiles", "clrstack -all", flags=flags, **options).answers
    assert [row(answer, file)["found"] for file in stray.one_of_each] == [str(stray.coreclr), str(stray.corelib), None]
    assert not stray.has_lines(stacks)
    assert any("Stacks.pdb is ignored" in each and id_in_words(stray.pdb) in each for each in stacks["warnings"])


def test_a_cut_copy_and_split_debug_info_have_the_id_but_are_refused(cli, stray10, folder):
    for name in ("cut", "split"):
        (folder / name).mkdir()
    for file in (stray10.coreclr, stray10.corelib):
        (folder / "cut" / file.name).write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    subprocess.run(["objcopy", "--only-keep-debug", stray10.coreclr, folder / "split/libcoreclr.so"], check=True)
    flags = front_ends.search_arguments([folder / "cut", folder / "split", stray10.framework])
    answer = listing(cli, stray10.heap, flags=flags)
    for file in (stray10.coreclr, stray10.corelib):
        assert row(answer, file)["found"] == str(file)
        assert f"{folder}/cut/{file.name} is ignored: it is cut short" in row(answer, file)["problem"]
    assert "split/libcoreclr.so is ignored: it has only debug info" in row(answer, stray10.coreclr)["problem"]


def test_fifos_and_devices_at_recorded_paths_are_not_opened(cli, stray, home):
    fifos = [stray.recorded(file) for file in (stray.coreclr, stray.pdb)]
    for fifo in fifos:
        fifo.parent.mkdir(parents=True)
        os.mkfifo(fifo)
    stray.recorded(stray.corelib).symlink_to("/dev/zero")
    stray.recorded(stray.app).mkdir()
    # Each waits until somebody opens the other end.
    writers = [threading.Thread(target=lambda fifo=fifo: os.close(os.open(fifo, os.O_WRONLY))) for fifo in fifos]
    for writer in writers:
        writer.start()
    try:
        answer = listing(cli, stray.heap, flags=["--search", stray.sysroot])
        assert all(writer.is_alive() for writer in writers)
    finally:
        for fifo, writer in zip(fifos, writers, strict=True):
            with open(fifo, "r+b", buffering=0):
                writer.join()
    assert not any(each["found"].startswith(str(home)) for each in answer["files"] if each["found"])
    assert {row(answer, file)["place"] for file in (*stray.one_of_each, stray.app)} == {"search"}


def install(stray, root):
    """A runtime under a version that says nothing, beside another build under the right one."""
    frameworks = root / "shared/Microsoft.NETCore.App"
    frameworks.mkdir(parents=True)
    (frameworks / stray.version).symlink_to(paths.framework("10.0.0"))
    (frameworks / "99.0.0-other").symlink_to(stray.framework)
    return frameworks / "99.0.0-other"


def pack(stray, packages, platform):
    runtimes = packages / f"microsoft.netcore.app.runtime.{platform}/{stray.version}/runtimes/{platform}"
    (runtimes / "lib").mkdir(parents=True)
    (runtimes / "lib/net10.0").symlink_to(stray.framework)
    (runtimes / "native").symlink_to(stray.framework)
    return runtimes / "native"


# The mounts exist in the new namespace alone, and hide this machine's own installations.
PRIVATE_MACHINE = """
set -e
for each in /etc /usr/share /usr/local/share /opt; do mount --bind "$1$each" "$each"; done
for each in /usr/lib/dotnet /usr/lib64/dotnet; do [ ! -d "$each" ] || mount -t tmpfs none "$each"; done
PATH=$1/bin
shift
exec "$@"
"""


@pytest.mark.slow
def test_each_kind_of_installation_in_its_order(cli, stray, folder):
    (folder / "etc/dotnet").mkdir(parents=True)
    variables = {name: folder / name for name in ("DOTNET_ROOT_X64", "DOTNET_ROOT_ARM64", "DOTNET_ROOT")}
    registered = [folder / name for name in ("install_location_x64", "install_location_arm64", "install_location")]
    for root in registered:
        (folder / "etc/dotnet" / root.name).write_text(f"{root}\nsecond line\n")
    usual = [Path("/usr/share/dotnet"), Path("/usr/local/share/dotnet"), Path("/opt/dotnet")]
    steps = [(install(stray, root),) * 2 for root in (*variables.values(), *registered)]
    for root in usual:
        link = install(stray, folder / root.relative_to("/"))
        steps.append((link, "/" / link.relative_to(folder)))
    steps += [(install(stray, root),) * 2 for root in (folder / "user/.dotnet", folder / "on path")]
    steps += [(pack(stray, folder / "user/.nuget/packages", each),) * 2 for each in ("linux-x64", "linux-musl-arm64")]
    (folder / "bin").mkdir()
    (folder / "bin/dotnet").symlink_to(put(stray.root / "dotnet", folder / "on path/dotnet"))
    unshare = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--mount"]
    command = [*unshare, "sh", "-c", PRIVATE_MACHINE, "sh", folder, cli.program, stray.heap, "clrfiles", "--json"]
    environment = {name: str(value) for name, value in (variables | {"HOME": folder / "user"}).items()}
    environment |= {"CLRLENS_DOTNET_ROOTS": None, "NUGET_PACKAGES": None}
    for link, seen in steps:
        (answer,) = front_ends.run(command, **environment).answers
        for file in (stray.coreclr, stray.corelib):
            assert [row(answer, file)[key] for key in ("place", "found", "problem")] == [
                "installed",
                str(seen / file.name),
                None,
            ]
        link.unlink()
        if link.name == "native":
            (link.parent / "lib/net10.0").unlink()
    assert row(front_ends.run(command, **environment).answers[0], stray.coreclr)["place"] == "missing"
    native = pack(stray, folder / "packages", "linux-x64")
    native.unlink()
    (answer,) = front_ends.run(command, **(environment | {"NUGET_PACKAGES": str(folder / "packages")})).answers
    assert row(answer, stray.corelib)["found"] == str(native.parent / "lib/net10.0" / stray.corelib.name)


def test_an_installation_has_the_host_too(cli_or_slow_debugger, stray):
    options = {"flags": ["--search", stray.app.parent], "CLRLENS_DOTNET_ROOTS": stray.root}
    answer, stacks = ask(cli_or_slow_debugger, stray.heap, "clrfiles", "clrstack -all", **options).answers
    assert (answer["missing_images"], stacks["complete"], stray.has_lines(stacks)) == (0, True, True)


@pytest.mark.slow
def test_an_assembly_without_an_id_is_taken_only_from_its_own_version(cli, folder):
    root = folder / "dotnet"
    shutil.copytree(paths.runtime_root(paths.NET10), root, ignore=shutil.ignore_patterns("Microsoft.AspNetCore.App"))
    with Debuggee(paths.NET10, folder, root=root) as zoo:
        core = zoo.dump("gcore")
    root = root.rename(folder / "moved")
    framework = paths.framework(paths.NET10, root)
    found = listing(cli, core, CLRLENS_DOTNET_ROOTS=root)
    nameless = [each for each in found["files"] if each["place"] == "installed" and "no id" in each["id"]]
    assert nameless
    framework.rename(framework.with_name("10.0.99"))
    renamed = listing(cli, core, CLRLENS_DOTNET_ROOTS=root)
    assert row(renamed, Path("libcoreclr.so"))["place"] == "installed"
    assert {row(renamed, Path(each["path"]))["place"] for each in nameless} == {"missing"}


def test_where_the_cache_is(cli, folder):
    def cache(**environment):
        return front_ends.run([cli.program, "setsymbolserver", "--json"], **environment).answers[0]["cache"]

    assert cache(CLRLENS_CACHE=f"{folder}/own", XDG_CACHE_HOME=f"{folder}/xdg") == f"{folder}/own/symbols"
    assert cache(CLRLENS_CACHE=None, XDG_CACHE_HOME=f"{folder}/xdg") == f"{folder}/xdg/clrlens/symbols"
    assert cache(CLRLENS_CACHE="", XDG_CACHE_HOME="relative", HOME=str(folder)) == f"{folder}/.cache/clrlens/symbols"
    assert cache(CLRLENS_CACHE=None, XDG_CACHE_HOME=None, HOME=None) is None
    assert not list(folder.iterdir())


def debugger_settings(debugger, sysroot, *folders):
    if debugger.name == "gdb":
        return [f"set sysroot {sysroot}", f"set solib-search-path {':'.join(map(str, folders))}"]
    quoted = " ".join(f"'{each}'" for each in folders)
    return [f"platform select host --sysroot '{sysroot}'", f"settings set target.exec-search-paths {quoted}"]


@pytest.mark.slow
def test_a_debuggers_folders_come_between_ours_and_installations(debugger, stray, folder):
    copies = [put(stray.coreclr, folder / name / stray.coreclr.name) for name in ("ours", "its own")]
    open_core = f"core-file {stray.heap}" if debugger.name == "gdb" else f"target create --core {stray.heap}"
    sysroot, search_path = debugger_settings(debugger, stray.sysroot, folder / "absent", folder / "its own")
    look = "clr clrfiles --json"
    lines = [open_core, look, search_path, look, sysroot, look, "clr clrstack -all --json"]
    lines += [f"clr setclrpath {folder}/ours", look]
    transcript = debugger.bare(lines, CLRLENS_DOTNET_ROOTS=str(stray.root))
    installed, searched, rooted, stacks, ours = transcript.answers
    assert [
        (row(each, stray.coreclr)["place"], row(each, stray.coreclr)["found"])
        for each in (installed, searched, rooted, ours)
    ] == [
        ("installed", str(stray.coreclr)),
        ("debugger", str(copies[1])),
        ("debugger", str(stray.coreclr)),
        ("search", str(copies[0])),
    ]
    assert (row(rooted, stray.pdb)["place"], stray.has_lines(stacks)) == ("debugger", True)


@pytest.mark.slow
def test_a_command_that_failed_works_once_the_sysroot_is_set(debugger, stray10):
    sysroot, _ = debugger_settings(debugger, stray10.sysroot)
    before, after = debugger.launched(
        stray10.heap, ["clr clrstack --json", sysroot, "clr clrstack -all --json"]
    ).answers
    assert (before["error"]["code"], stray10.has_lines(after)) == ("missing_file", True)


LIBRARIES = {"gdb": "info sharedlibrary", "lldb": "image list"}


@pytest.mark.slow
def test_the_debugger_itself_finds_libraries_under_search(debugger, stray, folder):
    put(paths.framework("10.0.0") / "libcoreclr.so", folder / "libcoreclr.so")
    shown = debugger.launched(stray.heap, [LIBRARIES[debugger.name], "bt"], search=[folder, stray.sysroot]).stdout
    assert (str(stray.coreclr) in shown, f"{folder}/libcoreclr.so" in shown) == (True, False)
    assert "coreclr_execute_assembly" in shown


@pytest.mark.slow
@pytest.mark.usefixtures("home")
def test_gdb_is_kept_from_another_build_at_the_recorded_path(gdb, stray):
    put(paths.framework("10.0.0") / "libcoreclr.so", stray.recorded(stray.coreclr))
    shown = gdb.launched(stray.heap, [LIBRARIES["gdb"], "bt"], search=[stray.sysroot]).stdout
    assert str(stray.coreclr) in shown
    assert ("coreclr_execute_assembly" in shown, "__libc_start_main" in shown) == (True, True)


@pytest.mark.slow
@pytest.mark.usefixtures("home")
def test_gdb_is_kept_from_a_fifo_and_keeps_the_users_folders(stray, folder):
    fifo = stray.recorded(stray.framework / "libclrjit.so")
    fifo.parent.mkdir(parents=True)
    os.mkfifo(fifo)
    (folder / ".gdbinit").write_text("set debuginfod enabled off\nset solib-search-path /my/libraries\n")
    arguments = [paths.INSTALLED_CLI, "gdb", stray.heap, "-batch", "-ex", "show solib-search-path", "-ex", "bt"]
    shown = front_ends.run(arguments, HOME=str(folder), XDG_CONFIG_HOME=str(folder)).stdout
    assert (" is /my/libraries:/" in shown, "#0 " in shown) == (True, True)


@pytest.mark.slow
def test_lldb_is_given_no_path_that_it_would_evaluate(lldb, stray10, folder):
    name = "d`6*7`"
    put(stray10.root / "dotnet", folder / name)
    core = folder / "renamed.core"
    core.write_bytes(stray10.heap.read_bytes().replace(b"/dotnet\0", f"/{name}\0".encode()))
    transcript = lldb.launched(core, ["clr threads --json"], search=[folder])
    assert ("could be taken for a command" in transcript.stderr, len(transcript.answers)) == (True, 1)
    assert "/d42" not in transcript.output
    (folder / "a`b").mkdir()
    for target, search in ((core, [folder / "a`b"]), (shutil.copy(core, folder / "a`b"), [])):
        refused = lldb.launched(target, [], search=search)
        assert (refused.status, "for a command" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_a_single_file_app_is_listed_as_its_program(cli, major, folder):
    with PublishedScenes(major, folder, "single-file") as app:
        core = app.dump("gcore")
    program = app.home.rename(folder / "moved") / "Stacks"
    assert {(each["path"], each["id"]) for each in listing(cli, core)["files"] if each["place"] == "missing"} == {
        (str(app.home / "Stacks"), each) for each in (id_in_words(program), "the app's bundled assemblies")
    }
    answer = listing(cli, core, flags=["--search", program.parent])
    assert (answer["complete"], answer["missing_images"]) == (True, 0)
    assert {each["found"] for each in answer["files"] if each["path"] == str(app.home / "Stacks")} == {str(program)}
    assert row(answer, program.with_suffix(".pdb"))["found"] == str(program.with_suffix(".pdb"))
