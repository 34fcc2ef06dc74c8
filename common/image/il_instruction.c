#include "image/il_instruction.h"

#include "base/cleanup.h"

enum { SECOND_PAGE = 0xfe };

struct opcode {
    const char *name;
    enum operand_kind operand;
};

static const struct opcode first_page[UINT8_MAX + 1] = {
    [0x00] = {"nop"},
    [0x01] = {"break"},
    [0x02] = {"ldarg.0"},
    [0x03] = {"ldarg.1"},
    [0x04] = {"ldarg.2"},
    [0x05] = {"ldarg.3"},
    [0x06] = {"ldloc.0"},
    [0x07] = {"ldloc.1"},
    [0x08] = {"ldloc.2"},
    [0x09] = {"ldloc.3"},
    [0x0a] = {"stloc.0"},
    [0x0b] = {"stloc.1"},
    [0x0c] = {"stloc.2"},
    [0x0d] = {"stloc.3"},
    [0x0e] = {"ldarg.s", OPERAND_U8},
    [0x0f] = {"ldarga.s", OPERAND_U8},
    [0x10] = {"starg.s", OPERAND_U8},
    [0x11] = {"ldloc.s", OPERAND_U8},
    [0x12] = {"ldloca.s", OPERAND_U8},
    [0x13] = {"stloc.s", OPERAND_U8},
    [0x14] = {"ldnull"},
    [0x15] = {"ldc.i4.m1"},
    [0x16] = {"ldc.i4.0"},
    [0x17] = {"ldc.i4.1"},
    [0x18] = {"ldc.i4.2"},
    [0x19] = {"ldc.i4.3"},
    [0x1a] = {"ldc.i4.4"},
    [0x1b] = {"ldc.i4.5"},
    [0x1c] = {"ldc.i4.6"},
    [0x1d] = {"ldc.i4.7"},
    [0x1e] = {"ldc.i4.8"},
    [0x1f] = {"ldc.i4.s", OPERAND_I8},
    [0x20] = {"ldc.i4", OPERAND_I32},
    [0x21] = {"ldc.i8", OPERAND_I64},
    [0x22] = {"ldc.r4", OPERAND_R32},
    [0x23] = {"ldc.r8", OPERAND_R64},
    [0x25] = {"dup"},
    [0x26] = {"pop"},
    [0x27] = {"jmp", OPERAND_TOKEN},
    [0x28] = {"call", OPERAND_TOKEN},
    [0x29] = {"calli", OPERAND_TOKEN},
    [0x2a] = {"ret"},
    [0x2b] = {"br.s", OPERAND_SHORT_BRANCH},
    [0x2c] = {"brfalse.s", OPERAND_SHORT_BRANCH},
    [0x2d] = {"brtrue.s", OPERAND_SHORT_BRANCH},
    [0x2e] = {"beq.s", OPERAND_SHORT_BRANCH},
    [0x2f] = {"bge.s", OPERAND_SHORT_BRANCH},
    [0x30] = {"bgt.s", OPERAND_SHORT_BRANCH},
    [0x31] = {"ble.s", OPERAND_SHORT_BRANCH},
    [0x32] = {"blt.s", OPERAND_SHORT_BRANCH},
    [0x33] = {"bne.un.s", OPERAND_SHORT_BRANCH},
    [0x34] = {"bge.un.s", OPERAND_SHORT_BRANCH},
    [0x35] = {"bgt.un.s", OPERAND_SHORT_BRANCH},
    [0x36] = {"ble.un.s", OPERAND_SHORT_BRANCH},
    [0x37] = {"blt.un.s", OPERAND_SHORT_BRANCH},
    [0x38] = {"br", OPERAND_BRANCH},
    [0x39] = {"brfalse", OPERAND_BRANCH},
    [0x3a] = {"brtrue", OPERAND_BRANCH},
    [0x3b] = {"beq", OPERAND_BRANCH},
    [0x3c] = {"bge", OPERAND_BRANCH},
    [0x3d] = {"bgt", OPERAND_BRANCH},
    [0x3e] = {"ble", OPERAND_BRANCH},
    [0x3f] = {"blt", OPERAND_BRANCH},
    [0x40] = {"bne.un", OPERAND_BRANCH},
    [0x41] = {"bge.un", OPERAND_BRANCH},
    [0x42] = {"bgt.un", OPERAND_BRANCH},
    [0x43] = {"ble.un", OPERAND_BRANCH},
    [0x44] = {"blt.un", OPERAND_BRANCH},
    [0x45] = {"switch", OPERAND_SWITCH},
    [0x46] = {"ldind.i1"},
    [0x47] = {"ldind.u1"},
    [0x48] = {"ldind.i2"},
    [0x49] = {"ldind.u2"},
    [0x4a] = {"ldind.i4"},
    [0x4b] = {"ldind.u4"},
    [0x4c] = {"ldind.i8"},
    [0x4d] = {"ldind.i"},
    [0x4e] = {"ldind.r4"},
    [0x4f] = {"ldind.r8"},
    [0x50] = {"ldind.ref"},
    [0x51] = {"stind.ref"},
    [0x52] = {"stind.i1"},
    [0x53] = {"stind.i2"},
    [0x54] = {"stind.i4"},
    [0x55] = {"stind.i8"},
    [0x56] = {"stind.r4"},
    [0x57] = {"stind.r8"},
    [0x58] = {"add"},
    [0x59] = {"sub"},
    [0x5a] = {"mul"},
    [0x5b] = {"div"},
    [0x5c] = {"div.un"},
    [0x5d] = {"rem"},
    [0x5e] = {"rem.un"},
    [0x5f] = {"and"},
    [0x60] = {"or"},
    [0x61] = {"xor"},
    [0x62] = {"shl"},
    [0x63] = {"shr"},
    [0x64] = {"shr.un"},
    [0x65] = {"neg"},
    [0x66] = {"not"},
    [0x67] = {"conv.i1"},
    [0x68] = {"conv.i2"},
    [0x69] = {"conv.i4"},
    [0x6a] = {"conv.i8"},
    [0x6b] = {"conv.r4"},
    [0x6c] = {"conv.r8"},
    [0x6d] = {"conv.u4"},
    [0x6e] = {"conv.u8"},
    [0x6f] = {"callvirt", OPERAND_TOKEN},
    [0x70] = {"cpobj", OPERAND_TOKEN},
    [0x71] = {"ldobj", OPERAND_TOKEN},
    [0x72] = {"ldstr", OPERAND_TOKEN},
    [0x73] = {"newobj", OPERAND_TOKEN},
    [0x74] = {"castclass", OPERAND_TOKEN},
    [0x75] = {"isinst", OPERAND_TOKEN},
    [0x76] = {"conv.r.un"},
    [0x79] = {"unbox", OPERAND_TOKEN},
    [0x7a] = {"throw"},
    [0x7b] = {"ldfld", OPERAND_TOKEN},
    [0x7c] = {"ldflda", OPERAND_TOKEN},
    [0x7d] = {"stfld", OPERAND_TOKEN},
    [0x7e] = {"ldsfld", OPERAND_TOKEN},
    [0x7f] = {"ldsflda", OPERAND_TOKEN},
    [0x80] = {"stsfld", OPERAND_TOKEN},
    [0x81] = {"stobj", OPERAND_TOKEN},
    [0x82] = {"conv.ovf.i1.un"},
    [0x83] = {"conv.ovf.i2.un"},
    [0x84] = {"conv.ovf.i4.un"},
    [0x85] = {"conv.ovf.i8.un"},
    [0x86] = {"conv.ovf.u1.un"},
    [0x87] = {"conv.ovf.u2.un"},
    [0x88] = {"conv.ovf.u4.un"},
    [0x89] = {"conv.ovf.u8.un"},
    [0x8a] = {"conv.ovf.i.un"},
    [0x8b] = {"conv.ovf.u.un"},
    [0x8c] = {"box", OPERAND_TOKEN},
    [0x8d] = {"newarr", OPERAND_TOKEN},
    [0x8e] = {"ldlen"},
    [0x8f] = {"ldelema", OPERAND_TOKEN},
    [0x90] = {"ldelem.i1"},
    [0x91] = {"ldelem.u1"},
    [0x92] = {"ldelem.i2"},
    [0x93] = {"ldelem.u2"},
    [0x94] = {"ldelem.i4"},
    [0x95] = {"ldelem.u4"},
    [0x96] = {"ldelem.i8"},
    [0x97] = {"ldelem.i"},
    [0x98] = {"ldelem.r4"},
    [0x99] = {"ldelem.r8"},
    [0x9a] = {"ldelem.ref"},
    [0x9b] = {"stelem.i"},
    [0x9c] = {"stelem.i1"},
    [0x9d] = {"stelem.i2"},
    [0x9e] = {"stelem.i4"},
    [0x9f] = {"stelem.i8"},
    [0xa0] = {"stelem.r4"},
    [0xa1] = {"stelem.r8"},
    [0xa2] = {"stelem.ref"},
    [0xa3] = {"ldelem", OPERAND_TOKEN},
    [0xa4] = {"stelem", OPERAND_TOKEN},
    [0xa5] = {"unbox.any", OPERAND_TOKEN},
    [0xb3] = {"conv.ovf.i1"},
    [0xb4] = {"conv.ovf.u1"},
    [0xb5] = {"conv.ovf.i2"},
    [0xb6] = {"conv.ovf.u2"},
    [0xb7] = {"conv.ovf.i4"},
    [0xb8] = {"conv.ovf.u4"},
    [0xb9] = {"conv.ovf.i8"},
    [0xba] = {"conv.ovf.u8"},
    [0xc2] = {"refanyval", OPERAND_TOKEN},
    [0xc3] = {"ckfinite"},
    [0xc6] = {"mkrefany", OPERAND_TOKEN},
    [0xd0] = {"ldtoken", OPERAND_TOKEN},
    [0xd1] = {"conv.u2"},
    [0xd2] = {"conv.u1"},
    [0xd3] = {"conv.i"},
    [0xd4] = {"conv.ovf.i"},
    [0xd5] = {"conv.ovf.u"},
    [0xd6] = {"add.ovf"},
    [0xd7] = {"add.ovf.un"},
    [0xd8] = {"mul.ovf"},
    [0xd9] = {"mul.ovf.un"},
    [0xda] = {"sub.ovf"},
    [0xdb] = {"sub.ovf.un"},
    [0xdc] = {"endfinally"},
    [0xdd] = {"leave", OPERAND_BRANCH},
    [0xde] = {"leave.s", OPERAND_SHORT_BRANCH},
    [0xdf] = {"stind.i"},
    [0xe0] = {"conv.u"},
};

static const struct opcode second_page[UINT8_MAX + 1] = {
    [0x00] = {"arglist"},
    [0x01] = {"ceq"},
    [0x02] = {"cgt"},
    [0x03] = {"cgt.un"},
    [0x04] = {"clt"},
    [0x05] = {"clt.un"},
    [0x06] = {"ldftn", OPERAND_TOKEN},
    [0x07] = {"ldvirtftn", OPERAND_TOKEN},
    [0x09] = {"ldarg", OPERAND_U16},
    [0x0a] = {"ldarga", OPERAND_U16},
    [0x0b] = {"starg", OPERAND_U16},
    [0x0c] = {"ldloc", OPERAND_U16},
    [0x0d] = {"ldloca", OPERAND_U16},
    [0x0e] = {"stloc", OPERAND_U16},
    [0x0f] = {"localloc"},
    [0x11] = {"endfilter"},
    [0x12] = {"unaligned.", OPERAND_U8},
    [0x13] = {"volatile."},
    [0x14] = {"tail."},
    [0x15] = {"initobj", OPERAND_TOKEN},
    [0x16] = {"constrained.", OPERAND_TOKEN},
    [0x17] = {"cpblk"},
    [0x18] = {"initblk"},
    [0x19] = {"no.", OPERAND_U8},
    [0x1a] = {"rethrow"},
    [0x1c] = {"sizeof", OPERAND_TOKEN},
    [0x1d] = {"refanytype"},
    [0x1e] = {"readonly."},
};

static const uint8_t operand_sizes[] = {
    [OPERAND_NONE] = 0,  [OPERAND_U8] = 1,           [OPERAND_U16] = 2,    [OPERAND_I8] = 1,
    [OPERAND_I32] = 4,   [OPERAND_I64] = 8,          [OPERAND_R32] = 4,    [OPERAND_R64] = 8,
    [OPERAND_TOKEN] = 4, [OPERAND_SHORT_BRANCH] = 1, [OPERAND_BRANCH] = 4, [OPERAND_SWITCH] = 4,
};

struct error *il_instruction_decode(struct span code, uint32_t offset, struct il_instruction *instruction)
{
    struct cursor in = {.bytes = code};
    cursor_seek(&in, offset);
    uint8_t first = cursor_u8(&in);
    const struct opcode *opcode = first == SECOND_PAGE ? &second_page[cursor_u8(&in)] : &first_page[first];
    if (!opcode->name)
        return error_new(ERROR_BAD_DATA, "IL_%04x has an unknown opcode", offset);
    *instruction = (struct il_instruction){.offset = offset, .name = opcode->name, .kind = opcode->operand};
    if (opcode->operand == OPERAND_SWITCH) {
        instruction->target_count = cursor_u32(&in);
        instruction->operand =
            cursor_bytes(&in, (uint64_t)instruction->target_count * operand_sizes[OPERAND_SWITCH]);
    } else {
        instruction->target_count =
            opcode->operand == OPERAND_BRANCH || opcode->operand == OPERAND_SHORT_BRANCH;
        instruction->operand = cursor_bytes(&in, operand_sizes[opcode->operand]);
    }
    instruction->end = (uint32_t)in.position;
    return in.overrun ? error_new(ERROR_BAD_DATA, "the instruction at IL_%04x overruns the code", offset)
                      : NULL;
}

int64_t il_instruction_number(const struct il_instruction *instruction)
{
    uint64_t bits =
        decode_uint(instruction->operand.data, MIN(instruction->operand.size, sizeof bits), false);
    if (instruction->kind == OPERAND_I8)
        return (int8_t)bits;
    return instruction->kind == OPERAND_I32 ? (int32_t)bits : (int64_t)bits;
}

uint32_t il_instruction_target(const struct il_instruction *instruction, uint32_t index)
{
    size_t size = operand_sizes[instruction->kind];
    uint64_t distance = decode_uint(instruction->operand.data + index * size, size, false);
    return instruction->end + (uint32_t)(size == 1 ? (uint64_t)(int8_t)distance : distance);
}
