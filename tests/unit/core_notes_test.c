// The notes of a core file.
#include "support/fake_core.h"
#include "support/test.h"
#include "target/core_notes.h"

#include <elf.h>

TEST_EACH(notes_give_the_process_its_threads_and_its_files, MODEL_COUNT)
{
    struct bytes segment = {.model = all_models[_i]};
    fake_core_notes(&segment);
    CLEANUP(core_notes_deinit) struct core_notes notes = {0};
    assert_ok(core_notes_parse(bytes_span(&segment), segment.model, &notes));
    ck_assert_uint_eq(notes.pid, CORE_PID);
    ck_assert_uint_eq(notes.entry_point, CORE_ENTRY);
    ck_assert_uint_eq(notes.threads.count, 2);
    ck_assert_uint_eq(notes.threads.items[0].id, CORE_CURRENT_THREAD);
    ck_assert_uint_eq(notes.threads.items[1].id, CORE_OTHER_THREAD);
    ck_assert_uint_eq(notes.files.all.count, 2);
    const struct mapping *files = notes.files.all.items;
    ck_assert_str_eq(files[0].path, "/app/first.so");
    ck_assert(files[0].start == CORE_FIRST && files[0].end == CORE_SECOND && files[0].offset == 0x2000);
    ck_assert_str_eq(files[1].path, "/app/omitted.dll");
}

TEST_EACH(a_note_that_is_cut_short_is_dropped_whole, MODEL_COUNT)
{
    struct bytes segment = {.model = all_models[_i]};
    fake_core_notes(&segment);
    size_t first_note_size = 20 + (segment.model.pointer_size == 8 ? 336 : 144);
    // The last three bytes are padding.
    for (size_t size = 0; size < segment.size - 3; size++) {
        CLEANUP(free_pointer) uint8_t *cut = bytes_exact_copy(&segment, size);
        CLEANUP(core_notes_deinit) struct core_notes notes = {0};
        assert_ok(core_notes_parse((struct span){cut, size}, segment.model, &notes));
        require(!notes.files.all.count, "%zu bytes gave files", size);
        require((notes.threads.count > 0) == (size >= first_note_size), "%zu bytes gave %zu threads", size,
                notes.threads.count);
    }
}

TEST(a_file_count_beyond_the_note_is_damage)
{
    // The last wraps to 8 when it is multiplied by the size of an entry.
    static const uint64_t counts[] = {2, UINT32_MAX, UINT64_C(0x0aaaaaaaaaaaaaab)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const uint64_t words[] = {counts[i], 0x1000, 0x10000, 0x11000, 0};
        struct bytes contents = {.model = x64_model};
        for (size_t word = 0; word < COUNT_OF(words); word++)
            bytes_add_pointer(&contents, words[word]);
        bytes_add_string(&contents, "/only");
        struct bytes segment = {.model = x64_model};
        fake_core_add_note(&segment, "CORE", NT_FILE, &contents);
        CLEANUP(core_notes_deinit) struct core_notes notes = {0};
        assert_fails(core_notes_parse(bytes_span(&segment), x64_model, &notes), ERROR_BAD_DATA,
                     "mapped files");
    }
}
