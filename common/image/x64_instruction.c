#include "image/x64_instruction.h"

#include "target/registers.h"

enum { MAX_SIZE = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, OPERAND_SIZE_PREFIX = 0x66 };
enum { ESCAPE = 0x0f, ESCAPE_38 = 0x38, ESCAPE_3A = 0x3a, EVEX = 0x62, LONG_VEX = 0xc4, SHORT_VEX = 0xc5 };
enum { DIRECT = 3, USES_INDEX_BYTE = 4, NO_BASE = 5 };

// What follows each opcode:
//   .  nothing      m  operands                   p  it is a prefix       r  it is REX
//   b  a byte       B  operands and a byte        w  two bytes            e  three bytes
//   z  16/32 bits   Z  operands and 16/32 bits    d  32 bits              v  16, 32 or 64 bits
//   o  an address   t  operands, and an immediate for TEST                x  there is no such opcode
// clang-format off
static const char plain_forms[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "rrrrrrrrrrrrrrrr" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tt......mm";
static const char escaped_forms[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

static int64_t read_signed(struct cursor *in, unsigned size)
{
    if (!size)
        return 0;
    unsigned unused_bits = 64 - 8 * size;
    return (int64_t)(cursor_uint(in, size) << unused_bits) >> unused_bits;
}

static uint8_t extended(unsigned low_bits, unsigned rex, unsigned bit)
{
    return (uint8_t)((low_bits & 7) | (rex & bit ? 8 : 0));
}

static void read_operands(struct cursor *in, unsigned rex, struct x64_instruction *instruction)
{
    unsigned byte = cursor_u8(in);
    unsigned mode = byte >> 6;
    instruction->has_operands = true;
    instruction->is_direct = mode == DIRECT;
    instruction->reg = extended(byte >> 3, rex, REX_R);
    instruction->base = extended(byte, rex, REX_B);
    if (mode == DIRECT)
        return;
    bool has_index_byte = (byte & 7) == USES_INDEX_BYTE;
    if (has_index_byte) {
        byte = cursor_u8(in);
        uint8_t index = extended(byte >> 3, rex, REX_X);
        instruction->index = index == X64_RSP ? X64_NO_REGISTER : index;
        instruction->scale = (uint8_t)(1 << (byte >> 6));
        instruction->base = extended(byte, rex, REX_B);
    }
    bool has_no_base = !mode && (byte & 7) == NO_BASE;
    if (has_no_base)
        instruction->base = has_index_byte ? X64_NO_REGISTER : X64_RIP;
    instruction->displacement = read_signed(in, mode == 2 || has_no_base ? 4 : mode);
}

// Reads the rest of an opcode that has several bytes, and gives its form.
static char read_opcode(struct cursor *in, unsigned first, struct x64_instruction *instruction)
{
    unsigned map = MAP_PLAIN;
    unsigned opcode = first;
    if (first == ESCAPE) {
        opcode = cursor_u8(in);
        map = opcode == ESCAPE_38 ? MAP_0F38 : opcode == ESCAPE_3A ? MAP_0F3A : MAP_0F;
        opcode = map == MAP_0F ? opcode : cursor_u8(in);
    } else if (first == SHORT_VEX || first == LONG_VEX || first == EVEX) {
        unsigned fields = cursor_u8(in);
        map = first == SHORT_VEX ? MAP_0F : fields & 7;
        cursor_bytes(in, first == EVEX ? 2 : first == LONG_VEX);
        opcode = cursor_u8(in);
        if (map == MAP_PLAIN || map > MAP_0F3A)
            return 'x';
    }
    instruction->map = map;
    instruction->opcode = opcode;
    if (map == MAP_PLAIN)
        return plain_forms[opcode];
    if (map == MAP_0F)
        return escaped_forms[opcode];
    return map == MAP_0F38 ? 'm' : 'B';
}

static unsigned immediate_size(char form, const struct x64_instruction *instruction, bool is_narrow)
{
    unsigned usual = is_narrow && !instruction->is_wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return instruction->is_wide ? STACK_WORD : usual;
    case 'o':
        return STACK_WORD;
    case 't':
        return (instruction->reg & 7) > 1 ? 0 : instruction->opcode & 1 ? usual : 1;
    default:
        return 0;
    }
}

bool x64_instruction_decode(struct span code, uint64_t offset, struct x64_instruction *instruction)
{
    struct cursor in = {.bytes = code};
    cursor_seek(&in, offset);
    *instruction = (struct x64_instruction){.index = X64_NO_REGISTER};
    bool is_narrow = false;
    unsigned rex = 0;
    unsigned byte = cursor_u8(&in);
    for (int i = 0; i < MAX_SIZE && (plain_forms[byte] == 'p' || plain_forms[byte] == 'r'); i++) {
        is_narrow |= byte == OPERAND_SIZE_PREFIX;
        rex = plain_forms[byte] == 'r' ? byte : 0;
        byte = cursor_u8(&in);
    }
    instruction->is_wide = rex & REX_W;
    char form = read_opcode(&in, byte, instruction);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_operands(&in, rex, instruction);
    else
        instruction->base = extended(instruction->opcode, rex, REX_B);
    instruction->immediate = read_signed(&in, immediate_size(form, instruction, is_narrow));
    instruction->size = (unsigned)(in.position - offset);
    return form != 'x' && !in.overrun && instruction->size <= MAX_SIZE;
}
