#include "image/machine_code.h"

#include "image/arm64_code.h"

enum { X64_CALL = 0xe8, X64_CALL_SIZE = 5 };

struct frame_rule frameless_rule_of(const struct cpu *cpu)
{
    return cpu == &cpu_x64 ? frameless_rule : (struct frame_rule){.base = cpu->sp};
}

bool ends_with_call(const struct cpu *cpu, uint64_t address, const uint8_t code[MAX_CALL_SIZE])
{
    if (cpu == &cpu_x64)
        return code_ends_with_call(code);
    return address % ARM64_INSTRUCTION == 0 &&
           arm64_is_call(
               arm64_instruction((struct span){code, MAX_CALL_SIZE}, MAX_CALL_SIZE - ARM64_INSTRUCTION));
}

uint64_t direct_call_target(const struct cpu *cpu, uint64_t address, struct span code)
{
    if (cpu == &cpu_arm64) {
        bool is_call = address % ARM64_INSTRUCTION == 0 && arm64_is_call(arm64_instruction(code, 0));
        return is_call ? arm64_branch_target(code, address, 0).address : 0;
    }
    if (code.size < X64_CALL_SIZE || code.data[0] != X64_CALL)
        return 0;
    return address + X64_CALL_SIZE + (uint64_t)(int32_t)decode_uint(code.data + 1, sizeof(int32_t), false);
}

// arm64's stubs keep to scratch registers.
struct error *stub_rows(const struct cpu *cpu, struct span code, unwind_row_list *rows)
{
    struct frame_rule rule = frameless_rule_of(cpu);
    return cpu == &cpu_x64 ? unwind_rows_of_stubs(code, rows) : unwind_rows_add(rows, 0, &rule);
}

struct error *trampoline_rows(const struct cpu *cpu, struct span code, unwind_row_list *rows)
{
    return (cpu == &cpu_x64 ? unwind_rows_of_trampolines : arm64_rows_of_trampolines)(code, rows);
}
