"""Runtimes that clrlens does not read are named, with the next step, live and in every kind of dump."""

import shutil

import pytest
from harness import hosts, paths
from harness.hosts import Program

pytestmark = pytest.mark.slow


@pytest.fixture
def check_refused(cli, gdb, lldb):
    def check(process, *parts, listed):
        assert hosts.listed(cli, process.pid) == listed
        gcore = process.dump("gcore")
        refusals = [hosts.refusal(cli, process.pid), hosts.refusal(gdb, process.pid), hosts.refusal(lldb, gcore)]
        refusals += [hosts.refusal(cli, gcore), hosts.refusal(cli, process.dump("kernel"))]
        for code, message in refusals:
            assert code == "unsupported", message
            assert [part for part in parts if part not in message] == [], message

    return check


@pytest.mark.parametrize("old", [*hosts.ANCIENT_RUNTIMES, *paths.OLD_RUNTIMES])
def test_old_runtime(check_refused, folder, old):
    app = paths.DEBUGGEES / f"elder-{old}/Elder.dll" if old in hosts.ANCIENT_RUNTIMES else paths.IDLE
    with Program(folder, paths.runtime_root(old) / "dotnet", app, DOTNET_GCHeapHardLimit="0x4000000") as process:
        assert process.report["version"] == old
        name = f"runs .NET Core {old}, " if old.startswith("3.") else f"runs .NET {old}, "
        check_refused(process, name, "Use dotnet-dump", listed=("coreclr", old, str(hosts.coreclr(old))))


def test_old_single_file_app(check_refused, folder):
    program = (paths.DEBUGGEES / "elder-single-file/Elder").resolve()
    with Program(folder, program, DOTNET_GCHeapHardLimit="0x4000000") as process:
        old = process.report["version"]
        assert old == hosts.OLD_SINGLE_FILE_VERSION
        check_refused(process, f"runs .NET {old}, ", "Use dotnet-dump", listed=("coreclr", old, str(program)))


@pytest.mark.parametrize("build", [*hosts.NATIVE_AOT_VERSIONS, "bare"])
def test_native_aot(check_refused, folder, build):
    """The bare one is built without support for debuggers, and so exports nothing. Only .NET 11 tells its version."""
    program = (paths.DEBUGGEES / f"ahead-{build}/Ahead").resolve()
    with Program(folder, program, DOTNET_GCHeapHardLimit="0x4000000") as process:
        version = f" for .NET {process.report['version']}" if build.startswith("11.") else ""
        name = f"{program} was compiled with NativeAOT{version}, "
        check_refused(process, name, "Use gdb or lldb", listed=("nativeaot", None, str(program)))


def test_native_aot_library(check_refused, folder):
    library = (paths.DEBUGGEES / "ahead-library/libAhead.so").resolve()
    with Program(folder, hosts.HOST, "aot", library, "ready", DOTNET_GCHeapHardLimit="0x4000000") as process:
        check_refused(process, f"{library} was compiled with NativeAOT", listed=("nativeaot", None, str(library)))


def test_dump_without_its_program_is_not_called_native(cli, folder):
    program = folder / "Ahead"
    shutil.copy(paths.DEBUGGEES / f"ahead-{paths.NET11}/Ahead", program)
    with Program(folder, program, DOTNET_GCHeapHardLimit="0x4000000") as process:
        core = process.dump("kernel")
    program.unlink()
    _, message = hosts.refusal(cli, core)
    assert "NativeAOT app cannot be told" in message
    assert str(program) in message


MONO_SETTINGS = {"MONO_PATH": str(hosts.MONO / "lib/mono/4.5"), "MONO_CFG_DIR": str(hosts.MONO.parent / "etc")}


def test_mono(check_refused, folder):
    program = (hosts.MONO / "bin/mono-sgen").resolve()
    with Program(folder, program, paths.DEBUGGEES / "elder-mono/Elder.exe", **MONO_SETTINGS) as process:
        check_refused(process, f"runs on Mono ({program})", "Use gdb or lldb", listed=("mono", None, str(program)))


@pytest.mark.parametrize("name", ["libengine.so", "libcoreclr.so"])
def test_embedded_mono(check_refused, folder, name):
    """.NET's own flavour of Mono is installed under CoreCLR's name."""
    library = folder / name
    shutil.copy(hosts.MONO / "lib/libmonosgen-2.0.so.1", library)
    with Program(folder, hosts.HOST, "mono", library, "ready", **MONO_SETTINGS) as process:
        check_refused(process, f"runs on Mono ({library})", listed=("mono", None, str(library)))
