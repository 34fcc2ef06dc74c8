// Runs every test, each in a process of its own. A file is a suite: CK_RUN_SUITE=cursor_test.c picks one.
#include "support/fake_host.h"
#include "support/fake_runtime.h"
#include "support/test.h"

enum { TIMEOUT_SECONDS = 20 };

static SRunner *runner;

// Leaves nothing reachable, so that the leak check at the end of each test sees all that was lost.
static void release_fakes(void)
{
    host_release();
    fake_runtime_release();
    memory_release();
}

void test_register(const char *file, const TTest *test, int repeats)
{
    static const char *current_file = "";
    static TCase *current_case;
    if (!runner)
        runner = srunner_create(NULL);
    if (strcmp(file, current_file) != 0) {
        current_file = file;
        current_case = tcase_create(path_base_name(file));
        tcase_set_timeout(current_case, TIMEOUT_SECONDS);
        tcase_add_checked_fixture(current_case, NULL, release_fakes);
        Suite *suite = suite_create(path_base_name(file));
        suite_add_tcase(suite, current_case);
        srunner_add_suite(runner, suite);
    }
    tcase_add_loop_test(current_case, test, 0, repeats);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
