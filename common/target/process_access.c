#include "target/process_access.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { REGISTER_BLOCK_SIZE = 512 };

ssize_t process_read(pid_t thread, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's.
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(thread, &local, 1, &remote, 1, 0);
}

struct error *traced_thread_registers(pid_t thread, struct registers *registers, bool *was_read)
{
    uint8_t bytes[REGISTER_BLOCK_SIZE];
    struct iovec block = {bytes, sizeof bytes};
    *was_read = ptrace(PTRACE_GETREGSET, thread, (unsigned long)NT_PRSTATUS, &block) == 0;
    return *was_read ? registers_from_blocks(&(struct register_blocks){EM_X86_64, {bytes, block.iov_len}},
                                             registers)
                     : NULL;
}
