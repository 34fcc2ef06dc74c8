// A core file with its notes, perhaps compressed, and what is found for it: a library as a file and in
// memory, with its DWARF expressions, and a single-file bundle.
#include "image/bundle.h"
#include "image/elf_file.h"
#include "image/elf_symbols.h"
#include "image/native_unwind.h"
#include "image/pe_copy.h"
#include "input.h"
#include "target/core_unpack.h"

#include <sys/resource.h>

enum { ITEMS_VISITED = 16, MAX_COPY_SIZE = 1 << 20, MAX_IMAGE_SIZE = 1 << 16 };

static void visit_mapping(struct target *target, const struct mapping *mapping)
{
    uint8_t bytes[64];
    touch_string(mapping->path);
    accepted(target_read(target, mapping->end - sizeof bytes / 2, bytes, sizeof bytes));
    size_t size = (size_t)(mapping->end - mapping->start);
    const uint8_t *whole = target_borrow(target, mapping->start, size);
    touch((struct span){whole, whole ? size : 0});
    CLEANUP(elf_module_deinit) struct elf_module module;
    accepted(elf_module_open(target, mapping->start, &module));
}

static struct error *ignore_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    (void)done;
    (void)total;
    return NULL;
}

// A few bytes can unpack to gigabytes, which is no finding, but slow.
static bool open_core(struct span bytes, struct target **target)
{
    static const char *const folders[] = {"/dev/shm", "/tmp", NULL};
    const char *path = input_as_file(bytes);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_COPY_SIZE, usual.rlim_max});
    struct error *error = core_unpack_open(path, &(struct unpack_settings){folders, ignore_progress}, target);
    setrlimit(RLIMIT_FSIZE, &usual);
    return accepted(error);
}

static void visit_core(struct span bytes)
{
    struct target *target;
    uint64_t value;
    if (!open_core(bytes, &target))
        return;
    promise(accepted(target_stop(target, &value)));
    const struct mapping_list *mappings;
    if (accepted(target_mappings(target, &mappings))) {
        for (size_t i = 0; i < MIN(mappings->all.count, ITEMS_VISITED); i++)
            visit_mapping(target, &mappings->all.items[i]);
    }
    CLEANUP(vector_deinit) thread_list threads = {0};
    accepted(target_threads(target, &threads));
    for (size_t i = 0; i < MIN(threads.count, ITEMS_VISITED); i++) {
        struct registers registers;
        accepted(target_registers(target, threads.items[i], &registers));
        accepted(target_register(target, threads.items[i], "pc", &value));
        accepted(target_register(target, threads.items[i], "xmm15", &value));
    }
    struct stop_signal signal;
    accepted(target_signal(target, &signal));
    target_destroy(target);
}

static void unwind_in(struct target *target, struct file_fallback *files, const GElf_Phdr *code)
{
    struct native_libraries *libraries = native_libraries_create(target, files);
    struct registers callee = {0};
    for (unsigned which = 0; which < X64_REGISTER_COUNT; which++)
        register_set(&callee, which, INPUT_ADDRESS + which * sizeof(uint64_t));
    // The PLT comes first, and its rules are expressions.
    for (uint64_t i = 0; i < ITEMS_VISITED; i++) {
        uint64_t address = INPUT_ADDRESS + code->p_vaddr + i * i * i;
        struct native_library *library;
        struct registers caller;
        enum native_step step;
        if (accepted(native_library_find(libraries, address, &library)) && library)
            accepted(native_unwind(target, &cpu_x64, library, address, &callee, &caller, &step));
    }
    native_libraries_destroy(libraries);
}

static void visit_library(struct span bytes)
{
    static const struct file_settings search;
    struct build_id id;
    accepted(elf_file_build_id(bytes, &id));
    struct target *target = input_as_memory(&bytes);
    struct file_fallback *files = file_fallback_create(target, &search);
    CLEANUP(elf_module_deinit) struct elf_module module;
    if (accepted(elf_module_open(target, INPUT_ADDRESS, &module))) {
        uint64_t address;
        uint8_t rebuilt[61];
        accepted(elf_find_export(files, &module, "NetSecurityNative_Wrap", &address));
        for (size_t i = 0; i < MIN(module.headers.segments.count, ITEMS_VISITED); i++) {
            const GElf_Phdr *segment = &module.headers.segments.items[i];
            accepted(
                elf_file_rebuild(bytes, &module, module.bias + segment->p_vaddr, rebuilt, sizeof rebuilt));
            if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
                unwind_in(target, files, segment);
        }
    }
    file_fallback_destroy(files);
    target_destroy(target);
}

static void visit_image(struct span contents)
{
    struct pe_copy copy = {.base = INPUT_ADDRESS};
    if (!accepted(pe_copy_parse(contents, &copy)))
        return;
    touch(copy.metadata);
    for (uint64_t i = 0; i < ITEMS_VISITED; i++) {
        copy.is_mapped = i % 4;
        touch(pe_copy_bytes(&copy, copy.base + i * i * i * i, i * i * i));
    }
}

static void visit_bundle(struct span bytes)
{
    CLEANUP(vector_deinit) bundle_entry_list entries = {0};
    accepted(bundle_list_images(bytes, &entries));
    for (size_t i = 0; i < MIN(entries.count, ITEMS_VISITED); i++) {
        const struct bundle_entry *entry = &entries.items[i];
        size_t size = MIN(entry->size, MAX_IMAGE_SIZE);
        CLEANUP(free_pointer) uint8_t *unpacked = entry->is_compressed && size ? malloc(size) : NULL;
        if (!unpacked)
            visit_image(entry->stored);
        else if (accepted(bundle_unpack(entry, unpacked, size)))
            visit_image((struct span){unpacked, size});
    }
}

void fuzz_one_input(struct cursor *input)
{
    // The last byte chooses here, since libelf needs the start of a file to be aligned.
    struct span bytes = {input->bytes.data, input->bytes.size - !!input->bytes.size};
    if (bytes.size && bytes.data[bytes.size] == 'L')
        visit_library(bytes);
    else if (bytes.size && bytes.data[bytes.size] == 'B')
        visit_bundle(bytes);
    else
        visit_core(bytes);
}
