#include "cli/gdb_choice.h"

#include "base/cleanup.h"
#include "target/elf_headers.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

static const struct cpu {
    unsigned machine;
    const char *name;
    const char *setting; // fails in a gdb that was built without it
} cpus[] = {
    {EM_X86_64, "x64", "set architecture i386:x86-64"},
    {EM_AARCH64, "arm64", "set architecture aarch64"},
};

static unsigned machine_of(const char *path)
{
    CLEANUP(close_descriptor) int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header;
    bool is_elf = file >= 0 && pread(file, &header, sizeof header, 0) == sizeof header &&
                  elf_has_magic((struct span){header.e_ident, sizeof header.e_ident});
    return is_elf ? header.e_machine : EM_NONE;
}

static bool knows(const char *program, const struct cpu *cpu)
{
    const char *arguments[] = {program, "-nx", "-batch", "-ex", cpu->setting, NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return false;
    pid_t child;
    int status;
    bool ran = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
               posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
               posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO) == 0 &&
               posix_spawnp(&child, program, &actions, NULL, (char *const *)arguments, environ) == 0 &&
               waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    return ran && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

struct error *gdb_for_core(const char *core_path, const char **program)
{
    static const char *const programs[] = {"gdb-multiarch", "gdb"};
    *program = "gdb";
    unsigned machine = machine_of(core_path);
    const struct cpu *cpu = NULL;
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        cpu = cpus[i].machine == machine ? &cpus[i] : cpu;
    if (!cpu || machine == machine_of("/proc/self/exe"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        *program = programs[i];
        if (knows(*program, cpu))
            return NULL;
    }
    return error_new(
        ERROR_MISSING_FILE,
        "the dump is of an %s process, and no gdb on PATH knows that CPU. Install gdb-multiarch, "
        "or use 'clrlens lldb' or clrlens without a debugger",
        cpu->name);
}
