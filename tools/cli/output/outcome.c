#include "tools/cli/output/outcome.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "codec/base/trim.h"
#include "tools/cli/output/document.h"
#include "tools/cli/output/progress.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

static atomic_bool interrupted;

RJ_PRINTF(2, 0)
static void say(const char *before, const char *format, va_list args, const char *after)
{
    rj_show_flush();
    rj_progress_clear();
    const char *text = rj_text_safe(rj_slice_of_text(rj_scratch_vformat(format, args)));
    (void)fprintf(stderr, "%s%s%s", before, text, after);
}

enum rj_exit rj_cli_fail(enum rj_exit status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("ramjet: ", format, args, "\n");
    va_end(args);
    return status;
}

void rj_cli_hint(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("        ", format, args, "\n");
    va_end(args);
}

void rj_cli_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("", format, args, "\n");
    va_end(args);
}

enum rj_exit rj_cli_confirm(bool granted, const char *format, ...)
{
    if (granted) {
        return RJ_EXIT_OK;
    }
    bool can_ask = isatty(STDIN_FILENO);
    va_list args;
    va_start(args, format);
    say(can_ask ? "" : "ramjet: ", format, args, can_ask ? "? [y/N] " : "?\n");
    va_end(args);
    if (!can_ask) {
        rj_cli_hint("There is no terminal to ask, so nothing was done. Add --yes to go ahead.");
        return RJ_EXIT_USAGE;
    }
    char line[64] = "";
    struct rj_slice answer =
        rj_text_trim(rj_slice_of_text(fgets(line, sizeof line, stdin) != NULL ? line : ""));
    if (rj_slice_equal_nocase(answer, RJ_LITERAL("y")) ||
        rj_slice_equal_nocase(answer, RJ_LITERAL("yes"))) {
        return RJ_EXIT_OK;
    }
    return rj_cli_fail(RJ_EXIT_FAILED, "nothing was done");
}

static void note_signal(int number)
{
    (void)number;
    atomic_store(&interrupted, true);
}

void rj_cli_catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < RJ_COUNT_OF(numbers); i++) {
        struct sigaction action;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
            action = (struct sigaction){.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
            (void)sigaction(numbers[i], &action, NULL);
        }
    }
}

bool rj_cli_interrupted(void)
{
    return atomic_load(&interrupted);
}
