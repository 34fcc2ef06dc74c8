// A stopped process or a dump of one, whoever provides it.
#pragma once

#include "base/text.h"
#include "target/mapping.h"
#include "target/registers.h"

typedef VECTOR(uint64_t) thread_list;

// The signal that ended or stopped the process.
struct stop_signal {
    uint64_t thread;
    int number;    // zero if there is none
    bool was_sent; // by a process, as with kill
    bool has_address;
    uint64_t address; // that faulted
};

// What a provider implements. Operations marked optional may be NULL.
struct target_ops {
    // Reads exactly `size` bytes, or fails with ERROR_UNREADABLE.
    struct error *(*read)(void *context, uint64_t address, void *buffer, size_t size);
    // Optional. A view of all `size` bytes that lasts as long as the target, or NULL.
    const void *(*borrow)(void *context, uint64_t address, size_t size);
    struct error *(*list_mappings)(void *context, struct mapping_list *mappings);
    // Optional. OS thread ids. The first is the current one, unless another took a signal.
    struct error *(*list_threads)(void *context, thread_list *threads);
    // Takes the CPU's register names, and "pc" and "sp".
    struct error *(*get_register)(void *context, uint64_t thread, const char *name, uint64_t *value);
    // Optional. Makes sure that the target can be read now, and gives a number that changes when it has run.
    struct error *(*stop)(void *context, uint64_t *stop_id);
    // Optional. Undoes `stop`, for a provider that stopped the process itself.
    void (*resume)(void *context);
    // Optional.
    void (*destroy)(void *context);
    // Optional. All general registers at once, where that is faster than by name.
    struct error *(*get_registers)(void *context, uint64_t thread, struct registers *registers);
    // Optional.
    struct error *(*get_signal)(void *context, struct stop_signal *signal);
};

// lldb writes no ELF cores.
enum dump_writer { WRITER_UNKNOWN, WRITER_CREATEDUMP, WRITER_KERNEL, WRITER_GCORE };

// What the writer set out to store. Any writer's dump can be full; the rest are createdump's.
enum dump_scope {
    SCOPE_UNKNOWN,
    SCOPE_FULL, // with the contents of mapped files
    SCOPE_HEAP,
    SCOPE_MINI, // or triage: nothing in the file tells the two apart
};

struct target_info {
    uint64_t pid;
    const char *core_path;   // NULL for a live process
    uint64_t missing_bytes;  // how much a truncated core lacks
    uint64_t entry_point;    // of the main executable; zero where unknown
    bool is_local;           // the process is the one that our /proc has under `pid`
    struct target *for_code; // the same process without a debugger's breakpoints, if this one shows them
    enum dump_writer writer;
    enum dump_scope scope;
    const struct core_state *core; // see core_state.h; NULL unless this is a core file
    unsigned machine; // of a core, as ELF numbers it. The registers of a live process are taken to be x64's.
};

// The ids by which the process knows its threads, which in a pid namespace are not the target's.
struct thread_aliases {
    bool are_known;
    bool differ;
    VECTOR(struct thread_alias {
        uint64_t own_id;
        uint64_t id;
    }) all; // sorted
};

struct target;

// Takes over `context`, also on failure. `info.core_path` must last as long as the context.
MUST_CHECK struct error *target_create(const struct target_ops *ops, void *context, struct target_info info,
                                       struct target **result);
void target_destroy(struct target *target);

const struct target_info *target_about(const struct target *target);

// `poll` says whether the user asked to interrupt. Reads call it now and then, so loops that read
// need no polling of their own.
void target_set_interrupt_poll(struct target *target, bool (*poll)(void *context), void *context);

// For long work that reads nothing, or only borrowed memory.
MUST_CHECK struct error *target_poll(struct target *target);

// Long work says how far it has got, and ends with `done` equal to `total`. This polls too.
typedef void progress_sink(void *context, const char *activity, uint64_t done, uint64_t total);
void target_set_progress_sink(struct target *target, progress_sink *sink, void *context);
MUST_CHECK struct error *target_progress(struct target *target, const char *activity, uint64_t done,
                                         uint64_t total);

// A target, and all that reads it, is for one thread at a time. Where there are several, each holds it to
// the end of a scope.
struct target *target_lock(struct target *target);
void target_unlock(struct target **target);
#define HOLD_TARGET(held)                                                                                    \
    __attribute__((cleanup(target_unlock), unused)) struct target *held_target_ = target_lock(held)

// Brackets a command. Between the two calls the target's memory does not change.
MUST_CHECK struct error *target_stop(struct target *target, uint64_t *stop_id);
void target_resume(struct target *target);

// Whether the process stands still only because of us, so that we must not wait for anything meanwhile.
bool target_is_held_by_us(const struct target *target);

MUST_CHECK struct error *target_read(struct target *target, uint64_t address, void *buffer, size_t size);

// For what may be code, which a debugger's breakpoints must not show in.
MUST_CHECK struct error *target_read_code(struct target *target, uint64_t address, void *buffer, size_t size);

// The fast way to a few bytes: a view that lasts until the next read, or NULL if target_read is needed.
const uint8_t *target_peek(struct target *target, uint64_t address, size_t size);

// A view that lasts as long as the target, or NULL where the bytes must be copied with target_read.
const void *target_borrow(struct target *target, uint64_t address, size_t size);

// The list belongs to the target and lasts until the process next runs.
MUST_CHECK struct error *target_mappings(struct target *target, const struct mapping_list **mappings);

// A place to keep them, which the target clears when the process has run.
struct thread_aliases *target_thread_aliases(struct target *target);

MUST_CHECK struct error *target_threads(struct target *target, thread_list *threads);
MUST_CHECK struct error *target_register(struct target *target, uint64_t thread, const char *name,
                                         uint64_t *value);
MUST_CHECK struct error *target_registers(struct target *target, uint64_t thread,
                                          struct registers *registers);
MUST_CHECK struct error *target_signal(struct target *target, struct stop_signal *signal);

// Fills `signal` from the fields of a siginfo_t. Only a fault that the CPU raised has an address.
void stop_signal_describe(struct stop_signal *signal, int number, int code, uint64_t address);
