"""Follows what arm64 instructions do to a frame, along every branch, without looking at any unwind info."""

import struct
from typing import NamedTuple

FP, LR, SP = 29, 30, 31
KEPT = range(19, LR + 1)


class State(NamedTuple):
    """How far below the caller's stack pointer sp and fp are (None if unknown), and each register that is put away."""

    sp: int | None = 0
    fp: int | None = None
    slots: frozenset = frozenset()


EMPTY = State()


def bits(word, first, count):
    return word >> first & (1 << count) - 1


def signed(word, first, count):
    return bits(word, first, count) - (bits(word, first + count - 1, 1) << count)


def memory_access(word):
    """For a load or store with a constant offset: base, offset, change of the base, is a load, general registers."""
    base, is_load, first = bits(word, 5, 5), bits(word, 22, 1), bits(word, 0, 5)
    if word & 0xFE000000 in (0xA8000000, 0x6C000000):
        mode, offset = bits(word, 23, 2), signed(word, 15, 7) * 8
        registers = [] if bits(word, 26, 1) else [first, bits(word, 10, 5)]
    elif word & 0xFBA00400 == 0xF8000400:
        mode, offset = bits(word, 10, 2), signed(word, 12, 9)
        registers = [] if bits(word, 26, 1) else [first]
    elif word & 0xFF800000 == 0xF9000000:
        mode, offset, registers = 2, bits(word, 10, 12) * 8, [first]
    else:
        return None
    return base, 0 if mode == 1 else offset, offset if mode != 2 else 0, is_load, registers


def after_access(state, base, offset, change, is_load, registers):
    depth = {SP: state.sp, FP: state.fp}.get(base)
    if depth is None:
        return state
    slots, fp = dict(state.slots), state.fp
    for index, register in enumerate(registers):
        slot = depth - offset - 8 * index
        if register in KEPT and not is_load:
            slots.setdefault(register, slot)
        elif slots.get(register) == slot:
            del slots[register]
            fp = None if register == FP else fp
    return State(state.sp - change if base == SP else state.sp, fp, frozenset(slots.items()))


def constant_before(words, index, register):
    """What the moves just before an instruction put in a register."""
    value, parts = None, {}
    for word in reversed(words[max(0, index - 3) : index]):
        kind, shift = word & 0xFF80001F, bits(word, 21, 2) * 16
        if kind == 0xF2800000 | register:
            parts[shift] = bits(word, 5, 16)
            continue
        if kind in (0xD2800000 | register, 0x92800000 | register):
            value = bits(word, 5, 16) << shift
            value = value if bits(word, 30, 1) else ~value
            for place, part in parts.items():
                value = value & ~(0xFFFF << place) | part << place
        break
    return value


def after(state, words, index):
    word = words[index]
    target, source = bits(word, 0, 5), bits(word, 5, 5)
    if source in (SP, FP) and (access := memory_access(word)):
        return after_access(state, *access)
    if target not in (SP, FP):
        return state
    if word & 0xBF800000 == 0x91000000:
        amount = bits(word, 10, 12) << 12 * bits(word, 22, 1)
    elif word & 0xBFE00000 == 0x8B200000:
        amount = constant_before(words, index, bits(word, 16, 5))
    else:
        return state
    depth = {SP: state.sp, FP: state.fp}.get(source)
    depth = None if None in (depth, amount) else depth + (amount if bits(word, 30, 1) else -amount)
    return state._replace(**{"sp" if target == SP else "fp": depth})


def successors(word, index):
    if word & 0xFC000000 == 0x14000000:
        return [index + signed(word, 0, 26)]
    if word & 0xFF000010 == 0x54000000 or word & 0x7E000000 == 0x34000000:
        return [index + signed(word, 5, 19), index + 1]
    if word & 0x7E000000 == 0x36000000:
        return [index + signed(word, 5, 14), index + 1]
    is_end = word & 0xFFBF0000 == 0xD61F0000 or word & 0xFFE00000 == 0xD4200000
    return [] if is_end else [index + 1]


def states_of(code, start=EMPTY, offset=0):
    """The state before each instruction that can be reached without a table of jumps, by offset."""
    words = struct.unpack(f"<{len(code) // 4}I", code)
    states, pending = {}, [(offset // 4, start)]
    while pending:
        index, state = pending.pop()
        known = states.get(4 * index)
        if known and known.sp != state.sp:
            state = state._replace(sp=None)
        if not 0 <= index < len(words) or (known and known.sp == state.sp):
            continue
        states[4 * index] = state
        state = after(state, words, index)
        # A jump out of a frame that is gone is a tail call, even to the function's own start.
        pending += [(each, state) for each in successors(words[index], index) if each or state == start]
    return states
