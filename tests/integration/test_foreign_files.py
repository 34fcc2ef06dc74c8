"""Files that people take for a Linux core are named, with the next step."""

import shlex
import struct
import subprocess

import pytest
from harness import dump_kinds, paths
from harness.core_parts import packed
from harness.debuggee import Debuggee

WINDOWS_MINIDUMP = """--- !minidump
Streams:
  - Type: SystemInfo
    Processor Arch: AMD64
    Platform ID: Win32NT
    CPU: {Vendor ID: GenuineIntel, Version Info: 0, Feature Info: 0}
"""
MACOS_CORE = """--- !mach-o
FileHeader: {magic: 0xFEEDFACF, cputype: 0x100000C, cpusubtype: 0, filetype: 4, ncmds: 0, sizeofcmds: 0,
             flags: 0, reserved: 0}
"""
BSD_CORE = """--- !ELF
FileHeader: {Class: ELFCLASS64, Data: ELFDATA2LSB, OSABI: ELFOSABI_%s, Type: ET_CORE, Machine: EM_X86_64}
Sections: [{Name: .note, Type: SHT_NOTE, Notes: [{Name: %s, Desc: '01000000', Type: 1}]}]
ProgramHeaders: [{Type: PT_NOTE, FirstSec: .note, LastSec: .note}]
"""
DESCRIBED = {
    "a Windows minidump, not a Linux core dump. Open it on Windows": WINDOWS_MINIDUMP,
    "a macOS core dump (Mach-O), not a Linux core dump. Open it on a Mac": MACOS_CORE,
    "a FreeBSD core dump": BSD_CORE % ("FREEBSD", "FreeBSD"),
    "a NetBSD core dump": BSD_CORE % ("NONE", "NetBSD-CORE"),
}


def refusal(front_end, path, command="clrinfo"):
    error = front_end.answers(path, command)[0]["error"]
    assert error["code"] == "unsupported", error
    return error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("name", DESCRIBED)
def test_dumps_of_other_systems(cli, folder, name):
    (folder / "core").write_bytes(packed(["yaml2obj"], DESCRIBED[name].encode()))
    assert name in refusal(cli, folder / "core")
    assert name in cli("lldb", folder / "core").stderr
    (folder / "core.gz").write_bytes(packed(["gzip"], (folder / "core").read_bytes()))
    assert name in refusal(cli, folder / "core.gz")


def test_an_apport_report_and_an_assembly(cli, folder):
    (folder / "report").write_text("ProblemType: Crash\nArchitecture: amd64\nCoreDump: base64\n H4sICAAAAAAC/0Nvcm\n")
    assert "an apport crash report, not a Linux core dump. Run 'apport-unpack'" in refusal(cli, folder / "report")
    assert "an assembly" in refusal(cli, paths.ZOO)


@pytest.mark.parametrize(
    ("command", "suffix", "name"),
    [
        ("xz core", "xz", "compressed with xz"),
        ("lz4 -m --rm core", "lz4", "compressed with lz4"),
        ("bzip2 core", "bz2", "compressed with bzip2"),
        ("zip -m core.zip core", "zip", "a zip archive"),
        ("tar --remove-files -cf core.tar core", "tar", "a tar archive"),
        ("tar --remove-files -czf core.tgz core", "tgz", "a tar archive"),
        ("tar --remove-files --zstd -cf core.tzst core", "tzst", "a tar archive"),
    ],
)
def test_the_command_that_is_given_unpacks_the_file(cli, folder, command, suffix, name):
    place = folder / "it's here"
    place.mkdir()
    (place / "core").write_text("contents")
    subprocess.run(command.split(), cwd=place, check=True, capture_output=True)
    verdict, _, advice = refusal(cli, place / f"core.{suffix}").partition(". Unpack it first: ")
    assert (verdict.endswith(name), (place / "core").exists()) == (True, False)
    subprocess.run(shlex.split(advice), cwd=place, check=True, capture_output=True)
    assert (place / "core").read_text() == "contents"


def test_a_32_bit_core(cli, folder):
    (folder / "wait.s").write_text(".globl _start\n_start: jmp _start\n")
    subprocess.run(["gcc", "-m32", "-nostdlib", "-static", "-o", "wait", "wait.s"], cwd=folder, check=True)
    with subprocess.Popen([folder / "wait"], cwd=folder) as process:
        core = dump_kinds.kernel_core(process, folder / "dump")
    assert "of a 32-bit x86 process" in refusal(cli, core, "clrstack")
    assert cli.complete(core, "threads")[0]["threads"][0]["os_id"] == process.pid


@pytest.mark.slow
def test_the_minidump_that_lldb_writes(cli, lldb, own_zoo, folder):
    lldb.launched(own_zoo.pid, [f"process save-core --plugin-name=minidump --style=stack {folder}/dump"], follows=False)
    name = "a Linux process's minidump"
    assert name in refusal(cli, folder / "dump")
    assert name in lldb.bare([f"target create --core {folder}/dump", "clrstack --json"]).answers[0]["error"]["message"]


@pytest.mark.slow
def test_what_the_runtime_itself_writes(cli, folder):
    tracing = {"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(folder / "trace")}
    with Debuggee(paths.NET10, folder, paths.IDLE, **tracing) as app:
        dump_kinds.run(
            [paths.framework(paths.NET10) / "createdump", "--crashreportonly", "-f", folder / "dump", app.pid]
        )
        app.process.stdin.close()
        app.process.wait()
    assert "an EventPipe trace (.nettrace)" in refusal(cli, folder / "trace")
    assert "JSON crash report" in refusal(cli, folder / "dump.crashreport.json")


def test_a_gcdump(cli, folder):
    """It begins with two strings of TraceEvent's serializer: the format, and the type of the first object."""
    header, root = b"!FastSerialization.1", b"GCHeapDump"
    contents = struct.pack("<I", len(header)) + header + b"\x04\x04\x01" + struct.pack("<III", 10, 8, len(root)) + root
    (folder / "heap").write_bytes(contents)
    assert "a .gcdump" in refusal(cli, folder / "heap")
