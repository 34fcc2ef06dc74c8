#include "cli/prompt.h"

#include "base/cleanup.h"
#include "cli/cli_host.h"
#include "completion.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

enum { HISTORY_SIZE = 1000 };

static bool is_blank(const char *line)
{
    line += strspn(line, " \t\r\n");
    return !*line || *line == '#';
}

bool script_step(struct session *session, const char *line, bool json, enum status *overall)
{
    if (is_blank(line))
        return true;
    if (cli_is_exit(line))
        return false;
    struct outcome outcome = {0};
    execute_line(session, line, json, &outcome);
    enum status status = cli_report(&outcome);
    if (status != STATUS_COMPLETE)
        *overall = status;
    return status == STATUS_COMPLETE || status == STATUS_PARTIAL;
}

static enum status run_script(struct session *session, bool json)
{
    enum status overall = STATUS_COMPLETE;
    CLEANUP(free_pointer) char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) >= 0) {
        if (!script_step(session, skip_byte_order_mark(line), json, &overall))
            return overall;
    }
    return ferror(stdin) ? cli_fail(error_new(ERROR_SYSTEM, "cannot read the commands: %s", strerror(errno)))
                         : overall;
}

static const char *prompt_text(EditLine *editor)
{
    (void)editor;
    return "(clrlens) ";
}

static unsigned char complete_word(EditLine *editor, int key)
{
    (void)key;
    const LineInfo *info = el_line(editor);
    CLEANUP(free_pointer) char *line = strndup(info->buffer, (size_t)(info->cursor - info->buffer));
    CLEANUP(words_deinit) struct words candidates = {0};
    if (line)
        error_destroy(complete_line(line, &candidates));
    if (!line || !candidates.all.count)
        return CC_ERROR;
    const char *typed = strrchr(line, ' ') ? strrchr(line, ' ') + 1 : line;
    const char *first = candidates.all.items[0];
    size_t shared = strlen(first);
    vector_foreach (candidate, &candidates.all) {
        while (strncmp(first, *candidate, shared) != 0)
            shared--;
    }
    if (candidates.all.count > 1 && shared <= strlen(typed)) {
        vector_foreach (candidate, &candidates.all)
            printf("%s%s", candidate == candidates.all.items ? "\n" : "  ", *candidate);
        printf("\n");
        return CC_REDISPLAY;
    }
    CLEANUP(text_deinit) struct text word = {0};
    text_printf(&word, "%.*s%s", (int)shared, first, candidates.all.count == 1 ? " " : "");
    el_deletestr(editor, (int)strlen(typed));
    el_insertstr(editor, text_string(&word));
    return CC_REFRESH;
}

// Makes the folders on the way. Leaves `path` empty for a user without a home.
static void history_path(struct text *path)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (state && state[0] == '/')
        text_printf(path, "%s/clrlens/history", state);
    else if (home && home[0] == '/')
        text_printf(path, "%s/.local/state/clrlens/history", home);
    CLEANUP(free_pointer) char *folder = strdup(text_string(path));
    for (char *slash = folder && *folder ? strchr(folder + 1, '/') : NULL; slash;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(folder, S_IRWXU);
        *slash = '/';
    }
}

static void converse(struct session *session, bool json, EditLine *editor, History *past)
{
    HistEvent event;
    CLEANUP(text_deinit) struct text path = {0};
    history_path(&path);
    history(past, &event, H_SETSIZE, HISTORY_SIZE);
    history(past, &event, H_SETUNIQUE, 1);
    history(past, &event, H_LOAD, text_string(&path));
    printf("Type 'help' for the commands, 'exit' to leave.\n");
    for (;;) {
        int length;
        errno = 0;
        const char *line = el_gets(editor, &length);
        cli_clear_interrupt();
        if (!line) {
            bool was_interrupted = errno == EINTR;
            printf("\n");
            if (was_interrupted)
                continue;
        }
        if (!line || cli_is_exit(line))
            return;
        if (is_blank(line))
            continue;
        history(past, &event, H_ENTER, line);
        history(past, &event, H_SAVE, text_string(&path));
        enum status ignored;
        script_step(session, line, json, &ignored);
    }
}

static enum status run_interactive(struct session *session, bool json)
{
    struct error *error = session_open_target(session);
    if (error)
        return cli_fail(error);
    setlocale(LC_CTYPE, "");
    setvbuf(stdout, NULL, _IOLBF, 0);
    EditLine *editor = el_init("clrlens", stdin, stdout, stderr);
    History *past = history_init();
    if (editor && past) {
        el_set(editor, EL_PROMPT, prompt_text);
        el_set(editor, EL_EDITOR, "emacs");
        el_set(editor, EL_SIGNAL, 1);
        el_set(editor, EL_HIST, history, past);
        // The narrow form leaks its converted strings.
        el_wset(editor, EL_ADDFN, L"complete", L"Complete a command or an option", complete_word);
        el_set(editor, EL_BIND, "^I", "complete", NULL);
        el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
        converse(session, json, editor, past);
    }
    if (past)
        history_end(past);
    if (editor)
        el_end(editor);
    return editor && past ? STATUS_COMPLETE : cli_fail(error_no_memory());
}

enum status prompt_run(struct session *session, bool json)
{
    return isatty(STDIN_FILENO) ? run_interactive(session, json) : run_script(session, json);
}
