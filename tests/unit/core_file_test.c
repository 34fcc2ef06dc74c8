// A core file as a target.
#include "support/fake_core.h"
#include "support/test.h"
#include "target/core_file.h"
#include "target/core_layout.h"
#include "target/core_state.h"
#include "target/shrink_guard.h"

#include <elf.h>

static void target_cleanup(struct target **target)
{
    target_destroy(*target);
}

static struct error *open_bytes(const struct bytes *core, size_t size, struct target **target)
{
    char path[] = "/tmp/clrlens-unit-core-XXXXXX";
    CLEANUP(close_descriptor) int file = mkstemp(path);
    require(file >= 0 && write(file, core->data, size) == (ssize_t)size, "cannot write %s", path);
    struct error *error = core_file_open(path, target);
    unlink(path);
    return error;
}

static struct target *open_core(struct data_model model, size_t bytes_cut)
{
    struct bytes core = {.model = model};
    fake_core_build(&core);
    struct target *target;
    assert_ok(open_bytes(&core, core.size - bytes_cut, &target));
    return target;
}

static void assert_stored(struct target *target, uint64_t address, size_t size)
{
    uint8_t bytes[2 * CORE_SEGMENT_SIZE];
    assert_ok(target_read(target, address, bytes, size));
    for (size_t i = 0; i < size; i++)
        require(bytes[i] == core_byte_at(address + i), "wrong byte at 0x%" PRIx64, address + i);
}

TEST_EACH(a_read_may_cross_adjacent_segments, MODEL_COUNT)
{
    CLEANUP(target_cleanup) struct target *target = open_core(all_models[_i], 0);
    ck_assert_uint_eq(target_about(target)->pid, CORE_PID);
    ck_assert_uint_eq(target_about(target)->missing_bytes, 0);
    assert_stored(target, CORE_FIRST + 5, 8);
    assert_stored(target, CORE_SECOND - 3, 8);
    assert_stored(target, CORE_FIRST, (size_t)2 * CORE_SEGMENT_SIZE);
    // The two are not adjacent in the file, so there is no view of both.
    ck_assert_ptr_null(target_borrow(target, CORE_SECOND - 3, 8));
}

TEST_EACH(absent_memory_is_an_error_and_never_zeros, MODEL_COUNT)
{
    CLEANUP(target_cleanup) struct target *target = open_core(all_models[_i], 0);
    const uint64_t half_end = CORE_HALF + CORE_SEGMENT_SIZE / 2;
    assert_stored(target, half_end - 8, 8);
    const uint64_t absent[] = {
        0,        CORE_FIRST - 1, CORE_OMITTED - 7, CORE_OMITTED,   CORE_OMITTED + 8, half_end - 7,
        half_end, half_end + 8,   0x30000,          UINT64_MAX - 3,
    };
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        uint64_t value;
        assert_fails(target_read(target, absent[i], &value, sizeof value), ERROR_UNREADABLE, "0x");
        ck_assert_ptr_null(target_borrow(target, absent[i], sizeof value));
    }
}

TEST_EACH(a_truncated_core_gives_what_it_has_and_says_what_it_lacks, MODEL_COUNT)
{
    const size_t cut = CORE_SEGMENT_SIZE / 2 + 0x10;
    CLEANUP(target_cleanup) struct target *target = open_core(all_models[_i], cut);
    ck_assert_uint_eq(target_about(target)->missing_bytes, cut);
    assert_stored(target, CORE_FIRST, CORE_SEGMENT_SIZE - 0x10);
    uint8_t byte;
    assert_fails(target_read(target, CORE_SECOND - 0x10, &byte, 1), ERROR_UNREADABLE, "truncated");
    assert_fails(target_read(target, CORE_HALF, &byte, 1), ERROR_UNREADABLE, "truncated");
}

TEST_EACH(a_core_cut_in_its_headers_or_notes_says_what_it_lacks, MODEL_COUNT)
{
    struct bytes core = {.model = all_models[_i]};
    fake_core_build(&core);
    size_t file_header = core.model.pointer_size == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t headers =
        file_header + 5 * (core.model.pointer_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
    for (size_t size = 0; size < 0x400; size += 5) {
        CLEANUP(target_cleanup) struct target *target = NULL;
        struct error *error = open_bytes(&core, size, &target);
        if (size < file_header) {
            assert_fails(error, ERROR_NO_TARGET, "not a usable core dump");
            continue;
        }
        assert_ok(error);
        const struct target_info *info = target_about(target);
        require(info->core->layout->lacks_headers == (size < headers), "%zu bytes", size);
        require(info->missing_bytes && info->missing_bytes <= core.size - size, "%zu bytes", size);
        require(size < headers || info->missing_bytes == core.size - size, "%zu bytes", size);
        ck_assert(info->core->lacks_threads && !info->core->was_missed);
        uint8_t byte;
        assert_fails(target_read(target, CORE_FIRST, &byte, 1), ERROR_UNREADABLE, "truncated");
        ck_assert(info->core->was_missed);
    }
}

TEST(memory_that_the_writer_left_out_is_not_blamed_on_a_cut)
{
    CLEANUP(target_cleanup) struct target *target = open_core(x64_model, 1);
    uint8_t byte;
    assert_fails(target_read(target, CORE_OMITTED, &byte, 1), ERROR_UNREADABLE, "not in the dump");
    ck_assert(!target_about(target)->core->was_missed);
}

TEST(a_file_that_shrinks_while_it_is_read_is_an_error_and_no_signal)
{
    struct bytes core = {.model = x64_model};
    fake_core_build(&core);
    char path[] = "/tmp/clrlens-unit-core-XXXXXX";
    CLEANUP(close_descriptor) int file = mkstemp(path);
    require(file >= 0 && write(file, core.data, core.size) == (ssize_t)core.size, "cannot write %s", path);
    CLEANUP(target_cleanup) struct target *target = NULL;
    assert_ok(core_file_open(path, &target));
    unlink(path);
    unsigned trips = shrink_guard_trips();
    ck_assert_int_eq(ftruncate(file, 0), 0);
    uint64_t word;
    assert_fails(target_read(target, CORE_SECOND - 3, &word, sizeof word), ERROR_NO_TARGET, "rewritten");
    ck_assert_uint_gt(shrink_guard_trips(), trips);
    uint64_t stop_id;
    assert_fails(target_stop(target, &stop_id), ERROR_NO_TARGET, "rewritten");
}

TEST(other_files_are_refused)
{
    struct bytes core = {.model = x64_model};
    fake_core_build(&core);
    struct target *target;
    core.data[offsetof(Elf64_Ehdr, e_type)] = ET_DYN;
    assert_fails(open_bytes(&core, core.size, &target), ERROR_NO_TARGET, "program or a library");
    core.data[EI_MAG1] = 'X';
    assert_fails(open_bytes(&core, core.size, &target), ERROR_NO_TARGET, "not an ELF file");
}

TEST(mappings_are_the_files_and_the_anonymous_segments)
{
    static const struct mapping expected[] = {
        {CORE_FIRST, CORE_SECOND, 0x2000, "/app/first.so"},
        {CORE_SECOND, CORE_OMITTED, 0, ""},
        {CORE_OMITTED, CORE_OMITTED + CORE_SEGMENT_SIZE, 0, "/app/omitted.dll"},
        {CORE_HALF, CORE_HALF + CORE_SEGMENT_SIZE, 0, ""},
    };
    CLEANUP(target_cleanup) struct target *target = open_core(x64_model, 0);
    const struct mapping_list *mappings;
    assert_ok(target_mappings(target, &mappings));
    ck_assert_uint_eq(mappings->all.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ck_assert_uint_eq(mappings->all.items[i].start, expected[i].start);
        ck_assert_uint_eq(mappings->all.items[i].end, expected[i].end);
        ck_assert_uint_eq(mappings->all.items[i].offset, expected[i].offset);
        ck_assert_str_eq(mappings->all.items[i].path, expected[i].path);
    }
}

TEST(x64_registers_are_read_by_name)
{
    CLEANUP(target_cleanup) struct target *target = open_core(x64_model, 0);
    uint64_t value;
    assert_ok(target_register(target, CORE_CURRENT_THREAD, "pc", &value));
    ck_assert_uint_eq(value, CORE_PC);
    assert_ok(target_register(target, CORE_CURRENT_THREAD, "rsp", &value));
    ck_assert_uint_eq(value, CORE_SP);
    assert_fails(target_register(target, CORE_CURRENT_THREAD, "x29", &value), ERROR_USAGE, "x29");
    assert_fails(target_register(target, 77, "pc", &value), ERROR_NOT_FOUND, "77");
}
