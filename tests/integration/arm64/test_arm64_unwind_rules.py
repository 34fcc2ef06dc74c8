"""The unwind rule at every instruction, against what the instructions before it have done."""

import bisect
import struct
import subprocess
from pathlib import Path

import pytest
from harness import paths, runtime_logs
from harness.arm64_frames import SP, State, states_of

pytestmark = pytest.mark.arm64

# In a RealCodeHeader.
FUNCTION_COUNT, FUNCTIONS = 32, 36
EXCEPTION_DIRECTORY = 160
# ldp fp, lr, [fp]. Before it, an OSR method of .NET 11 still has the first tier for its caller.
TAKEOVER = bytes.fromhex("bd7b40a9")


@pytest.fixture(scope="module")
def printer(tmp_path_factory):
    program = tmp_path_factory.mktemp("rules") / "print_rules"
    sources = [Path(__file__).with_name("print_rules.c")]
    sources += (paths.ROOT / "common/base").glob("*.c")
    sources += [paths.ROOT / f"common/image/{name}.c" for name in ("arm64_unwind", "arm64_code", "frame_rule")]
    options = ["-O1", "-D_GNU_SOURCE", "-ffunction-sections", "-Wl,--gc-sections", "-I", paths.ROOT / "common"]
    subprocess.run(["cc", *options, *sources, "-o", program], check=True)
    return program


def function_at(read, start, record):
    """An .xdata record and its code."""
    first, second = struct.unpack("<II", read(record, 8))
    epilogs, codes = (first >> 22 & 31, first >> 27) if first >> 22 else (second & 0xFFFF, (second >> 16 & 255) + 1)
    return read(record, 4 + 4 * codes + (0 if first >> 21 & 1 else 4 * epilogs)), read(start, (first & 0x3FFFF) * 4)


def functions_of_image(path):
    image = path.read_bytes()
    header = struct.unpack_from("<I", image, 0x3C)[0]
    count, size = struct.unpack_from("<H12xH", image, header + 6)
    sections = [struct.unpack_from("<I4xI", image, header + 24 + size + 40 * i + 12) for i in range(count)]

    def read(address, length):
        start, offset = max(section for section in sections if section[0] <= address)
        return image[offset + address - start : offset + address - start + length]

    start, size = struct.unpack_from("<II", image, header + EXCEPTION_DIRECTORY)
    table = read(start, size - size % 8)  # .NET 11 counts a word that marks the end
    return {hex(start): function_at(read, start, record) for start, record in struct.iter_unpack("<II", table)}


def rows_of(line):
    rows = [list(map(int, row.split())) for row in line.split(";")[:-1]]
    return [(row[0], row[1], row[2], frozenset(zip(row[3::2], row[4::2], strict=True))) for row in rows]


def check(printer, functions, inherited=()):
    """Gives how many instructions were checked. Those named in `inherited` begin inside another's frame."""
    lines = "".join(f"{record.hex()}\n{code.hex()}\n" for record, code in functions.values())
    printed = subprocess.run([printer], input=lines, capture_output=True, text=True, check=True).stdout.splitlines()
    checked, wrong = 0, []
    for (name, (_, code)), rows in zip(functions.items(), map(rows_of, printed), strict=True):
        assert rows, name
        offsets = [row[0] for row in rows]
        states = states_of(code)
        if name in inherited:
            # The size of that frame is taken on trust, but must leave nothing at a return.
            start = code.find(TAKEOVER) + 4 if TAKEOVER in code else 0
            depth = rows[bisect.bisect_right(offsets, start) - 1][2]
            states = {offset: State() for offset in range(0, start, 4)} | states_of(code, State(depth), start)
        for offset, state in sorted(states.items()):
            _, base, depth, slots = rows[bisect.bisect_right(offsets, offset) - 1]
            is_return = code[offset : offset + 4] == b"\xc0\x03\x5f\xd6"
            if (depth, slots) != (state.sp if base == SP else state.fp, state.slots) or (
                is_return and state != State()
            ):
                wrong.append((name, offset, state, (base, depth, slots), functions[name][0].hex(), code.hex()))
                break
        checked += len(states)
    assert (len(wrong), wrong[:3]) == (0, [])
    return checked


def test_every_function_of_the_core_library(printer, arm64, version):
    functions = functions_of_image(arm64(version, "stacks").framework / "System.Private.CoreLib.dll")
    checked = check(printer, functions)
    print(len(functions), checked)
    assert (len(functions) > 40000, checked > 0.9 * sum(len(code) // 4 for _, code in functions.values())) == (
        True,
        True,
    )


@pytest.mark.parametrize("name", ["stacks", "zoo"])
def test_every_function_of_the_jit(printer, arm64, version, name):
    scene = arm64(version, name)
    functions, inherited = {}, set()
    for body in runtime_logs.logged_code(scene):
        if body.is_stub or body.tier == "readytorun" or body.owner == "dynamicClass" or "[Plugin]" in body.description:
            continue
        header = scene.reader.pointer(body.start - 8)
        (count,) = struct.unpack("<I", scene.reader.read(header + FUNCTION_COUNT, 4))
        table = list(struct.iter_unpack("<II", scene.reader.read(header + FUNCTIONS, 8 * count)))
        base = body.start - table[0][0]
        for index, (start, record) in enumerate(table):
            functions[body.description, index] = function_at(scene.reader.read, base + start, base + record)
        inherited |= {(body.description, 0)} if body.tier == "osr" else set()
    assert inherited
    checked = check(printer, functions, inherited)
    print(len(functions), checked)
    assert checked > 5000
