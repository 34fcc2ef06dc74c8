"""seeds.py EXTRACT_SEEDS FOLDER: fills a folder for each fuzz target from the debuggees, their runtimes and dumps."""

import gzip
import hashlib
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from harness import front_ends, paths, traces
from harness.core_editor import CoreReader
from harness.debuggee import Debuggee
from harness.profiles import COUNT_ALL

INPUT_ADDRESS = 0x10000
PAGE = 4096
PT_LOAD, PT_DYNAMIC, PT_NOTE = 1, 2, 4
DT_DEBUG = 21
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
EXTRACTOR, FOLDER = map(Path, sys.argv[1:])


def save(target, *parts):
    data = b"".join(parts)
    (FOLDER / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


def save_assemblies():
    facades = [paths.framework(paths.NET10) / name for name in ["System.Buffers.dll", "System.ValueTuple.dll"]]
    for path in [*paths.DEBUGGEES.glob("*/*.dll"), *facades]:
        image = path.read_bytes()
        if len(image) < 8 * 1024:
            save("assembly", b"P", image)
        start = image.index(b"BSJB")
        streams = re.finditer(rb"(.{8})#(~|Strings|US|GUID|Blob)\0", image[start : start + 256], re.DOTALL)
        size = max(sum(struct.unpack("<II", stream[1])) for stream in streams)
        save("assembly", b"M", image[start : start + size])
        if b"MPDB" in image:
            save("pdb", image[image.index(b"MPDB") :])
    for path in paths.DEBUGGEES.glob("*/*.pdb"):
        save("pdb", path.read_bytes())


def descriptor_memory(main, sub):
    """Two headers, a variable that points to the second, a table of pointers to that, and the two texts."""
    header, pointers = struct.Struct("<8sIIQIIQ"), 4
    variable = INPUT_ADDRESS + 2 * header.size
    table = variable + 8
    texts = [json.dumps(each, separators=(",", ":")).encode() for each in (main, sub)]
    starts = [table + 8 * pointers, table + 8 * pointers + len(texts[0])]
    headers = [
        header.pack(b"DNCCDAC", 1, len(text), at, pointers, 0, table) for text, at in zip(texts, starts, strict=True)
    ]
    return b"".join([*headers, struct.pack("<5Q", INPUT_ADDRESS + header.size, *[variable] * pointers), *texts])


def save_descriptors(library):
    """Whole, and in slices, of which a changed byte more often leaves valid JSON."""
    wholes = [json.loads(text) for text in re.findall(rb'\{"version":\d+,"baseline":[^\0]*', library)]
    for whole in wholes:
        save("descriptor", descriptor_memory(whole, wholes[-1]))
        for start in range(0, 60, 3):
            part = {
                key: dict(list(value.items())[start : start + 3]) if isinstance(value, dict) else value
                for key, value in whole.items()
            }
            save("descriptor", descriptor_memory(part | {"subDescriptors": {"GC": [1]}}, part))


def save_code_shapes(library):
    tally = rb"\xf0[\x48\x4c]\x01.{5,69}\xf0[\x48\x4c]\x01.{5,69}\xf0\x48\xff\x05.{72}"
    for found in re.finditer(tally, library, re.DOTALL):
        save("unwind", b"S", found[0])


def save_arm64_functions(version, folder):
    """From a debuggee that is compiled for arm64: each function's .xdata, its code, and the GC info that follows."""
    output = folder / "arm64.dll"
    options = ["-O", "--targetarch", "arm64", "--targetos", "linux", "-r", f"{paths.framework(version)}/*.dll"]
    crossgen = paths.DEPS / "crossgen2" / version / "crossgen2"
    subprocess.run([crossgen, paths.STACKS, "-o", output, *options], check=True, capture_output=True)
    file = output.read_bytes()
    (header,) = struct.unpack_from("<I", file, 0x3C)
    count, optional_size = struct.unpack_from("<H12xH", file, header + 6)
    image = bytearray(struct.unpack_from("<I", file, header + 80)[0])
    for i in range(count):
        address, size, offset = struct.unpack_from("<12xIII", file, header + 24 + optional_size + 40 * i)
        image[address : address + size] = file[offset : offset + size]
    table, size = struct.unpack_from("<II", file, header + 160)
    for start, info in struct.iter_unpack("<II", image[table : table + size // 8 * 8]):
        (first,) = struct.unpack_from("<I", image, info)
        end = info + 4 * (1 + (first >> 27) + (0 if first >> 21 & 1 else first >> 22 & 31))
        code = image[start : start + min(4 * (first & 0x3FFFF), 1024)]
        save("unwind", b"f\0", struct.pack("<H", end - info), image[info:end], code)
        save("unwind", b"s", code[:128])
        save("method_info", bytes([ord("G"), 2 + (version == paths.NET11), 16, 0]), image[end + 4 : end + 164])


def program_headers(elf):
    table, _, _, _, size, count = struct.unpack_from("<QQIHHH", elf, 32)
    return [list(PROGRAM_HEADER.unpack_from(elf, table + i * size)) for i in range(count)]


def save_library(version):
    """Laid out as in memory, so that it serves as both the file and the loaded image."""
    file = (paths.framework(version) / "libSystem.Net.Security.Native.so").read_bytes()
    headers = program_headers(file)
    image = bytearray(max(address + size for _, _, _, address, _, size, _, _ in headers))
    for kind, _, offset, address, _, size, _, _ in headers:
        if kind == PT_LOAD:
            image[address : address + size] = file[offset : offset + size]
    for i, header in enumerate(headers):
        PROGRAM_HEADER.pack_into(image, 64 + i * PROGRAM_HEADER.size, *header[:2], header[3], *header[3:])
    save("core", image, b"L")
    (code,) = (
        image[address : address + size]
        for kind, flags, _, address, _, size, _, _ in headers
        if kind == PT_LOAD and flags & 1
    )
    save("unwind", b"I", code[:PAGE])


def few_notes(notes, files):
    """Those of the process and of two threads, with the first few mapped files."""
    kept, threads = b"", 0
    while notes:
        name_size, size, kind = struct.unpack_from("<III", notes)
        start = 12 + name_size + -name_size % 4
        owner, body, notes = notes[12:start], notes[start : start + size], notes[start + size + -size % 4 :]
        threads += kind == NT_PRSTATUS
        if kind == NT_FILE:
            names = body[16 + 24 * struct.unpack_from("<Q", body)[0] :].split(b"\0")[:files]
            body = struct.pack("<Q", files) + body[8 : 16 + 24 * files] + b"\0".join([*names, b""])
        if kind == NT_FILE or (threads <= 2 and size < 1024):
            kept += struct.pack("<III", name_size, len(body), kind) + owner + body + bytes(-len(body) % 4)
    return kept


def core_of(start, segments):
    """Each segment is its type, flags, address, size in memory and contents."""
    start, table, contents = bytearray(start[:64]), b"", b""
    struct.pack_into("<QQIHHHHHH", start, 32, 64, 0, 0, 64, PROGRAM_HEADER.size, len(segments), 0, 0, 0)
    for kind, flags, address, size, stored in segments:
        offset = 64 + len(segments) * PROGRAM_HEADER.size + len(contents)
        table += PROGRAM_HEADER.pack(kind, flags, offset, address, 0, len(stored), size, 1)
        contents += stored
    return bytes(start) + table + contents


def linker_records(reader, base):
    """What tells a process's modules where its notes do not: the program's headers, and the start of the link map."""
    page = reader.read(base, 1024)
    (dynamic,) = (base + header[3] for header in program_headers(page) if header[0] == PT_DYNAMIC)
    debug = dict(struct.iter_unpack("<QQ", reader.read(dynamic, 512)))[DT_DEBUG]
    link = reader.pointer(debug + 8)
    pieces = [(dynamic, 512, 1 << 16), (debug, 16, 16), (link, 40, 40), (reader.pointer(link + 24), 40, 40)]
    writable = [(PT_LOAD, 6, address, whole, reader.read(address, size)) for address, size, whole in pieces]
    return [
        (PT_LOAD, 4, base, PAGE, page),
        *writable,
        (PT_LOAD, 6, 1 << 47, PAGE, bytes(PAGE - 16) + b"/dotnet" + bytes(9)),
    ]


def save_core(path):
    """A real one, less all but a few of its notes and segments."""
    core = path.read_bytes()
    headers = program_headers(core)
    notes = next(core[offset : offset + size] for kind, _, offset, _, _, size, _, _ in headers if kind == PT_NOTE)
    memory = [
        (kind, flags, address, whole, core[offset : offset + min(size, PAGE if i == 0 else 64)])
        for i, (kind, flags, offset, address, _, size, whole, _) in enumerate(
            [each for each in headers if each[0] == PT_LOAD][:4]
        )
    ]
    small = core_of(core, [(PT_NOTE, 0, 0, 0, few_notes(notes, 6)), *memory])
    unlisted = core_of(core, [(PT_NOTE, 0, 0, 0, few_notes(notes, 0)), *linker_records(CoreReader(path), memory[0][2])])
    packed = subprocess.run(["zstd", "-c"], input=small, check=True, capture_output=True).stdout
    for each in [small, unlisted, gzip.compress(small), gzip.compress(small, 0), packed]:
        save("core", each, b"C")


def save_bundle():
    """A plugin twice, as it is and compressed, after no more of a host than its mark."""
    image = paths.precompiled_plugin(paths.NET10).read_bytes()
    packed = zlib.compress(image, wbits=-15)
    entries = [(40, len(image), 0), (40 + len(image), len(image), len(packed))]
    manifest = struct.pack("<IIIB40x", 6, 0, len(entries), 0) + b"".join(
        struct.pack("<QQQBB", *each, 1, 0) for each in entries
    )
    mark = hashlib.sha256(b".net core bundle\n").digest()
    save("core", struct.pack("<Q", 40 + len(image) + len(packed)), mark, image, packed, manifest, b"B")


def save_profile_texts(text):
    """Two files of a few methods each, which share some."""
    opening, *methods = re.split(rb"(?m)^(?=@@@)", text[: text.rindex(b"*** END")])
    methods = [method for method in methods if len(method) < 1500]
    for start in range(0, len(methods), 3):
        files = [b"".join([opening, *methods[at : at + 2], b"*** END PGO Data ***\n"]) for at in (start, start + 1)]
        save("pgo", b"T", b"\f".join(files))


def save_perf_data(process, folder):
    """Its header and its first records; and its samples, which have the parts that clrprof asks for."""
    path = folder / "perf.data"
    options = ["-e", "cpu-clock:u", "-B", "-N", "-p", str(process.pid), "-o", path]
    subprocess.run(["perf", "record", *options, "sleep", "0.1"], check=True, capture_output=True)
    data = path.read_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    records, at = [], start
    while at < start + size:
        records.append(data[at : at + struct.unpack_from("<H", data, at + 6)[0]])
        at += len(records[-1])
    for first in range(0, len(records), 8):
        some = b"".join(records[first : first + 8])
        save("recording", b"P", struct.pack("<I", process.pid), data[:40], struct.pack("<QQ", 56, len(some)), some)
    save(
        "recording",
        b"\0",
        struct.pack("<7Q", process.pid, 1, 1, 2, 0, 1, 2),
        bytes(17 * 8),
        struct.pack("<3Q", 8, 0, 8),
    )


def save_traces(folder):
    path = folder / "trace.jsonl"
    traces.launch(front_ends.Gdb(), paths.NET10, folder, [f"jittrace start -o {path}", "run"])
    lines = [line for line in path.read_bytes().splitlines(keepends=True) if len(line) < 2000]
    for start in range(0, len(lines), 4):
        save("recording", b"T", *lines[start : start + 2])


def save_from_process(version, folder):
    settings = COUNT_ALL | {"DOTNET_PerfMapEnabled": "0"}
    with Debuggee(version, folder, **settings) as zoo:
        dump = zoo.dump("heap")
        save_perf_data(zoo, folder)
    subprocess.run([EXTRACTOR, dump, FOLDER], check=True, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    save_core(dump)
    text = folder / "profile.txt"
    subprocess.run([paths.INSTALLED_CLI, dump, "dumppgo", "-write", text], check=True, capture_output=True)
    save_profile_texts(text.read_bytes())
    return dump


def main():
    for source in Path(__file__).parent.glob("targets/*.c"):
        (FOLDER / source.stem).mkdir(parents=True, exist_ok=True)
    save_assemblies()
    save_bundle()
    with tempfile.TemporaryDirectory() as scratch:
        save_traces(Path(scratch))
        for version in paths.MAJORS:
            library = (paths.framework(version) / "libcoreclr.so").read_bytes()
            save_descriptors(library)
            save_code_shapes(library)
            save_library(version)
            save_arm64_functions(version, Path(scratch))
            shutil.move(save_from_process(version, Path(scratch)), FOLDER / "zoo.core")


main()
