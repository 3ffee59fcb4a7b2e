/* The `ramjet` command: reads its arguments, runs one row of the table, and cleans up. */
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "tools/cli/cluster/session.h"
#include "tools/cli/output/progress.h"
#include "tools/cli/output/show.h"
#include "tools/cli/usage/complete.h"
#include "tools/cli/usage/help.h"

static enum rj_exit run(size_t count, char *const *words, int64_t now_ms)
{
    struct rj_args args;
    rj_args_init(&args, count, words, now_ms);
    rj_show_init(rj_args_has(&args, RJ_OPT_JSON));
    enum rj_exit status = rj_args_check(&args);
    if (status == RJ_EXIT_OK && (rj_args_has(&args, RJ_OPT_HELP) || args.verb->run == NULL)) {
        rj_help_show(args.verb);
        status = rj_args_has(&args, RJ_OPT_HELP) ? RJ_EXIT_OK : RJ_EXIT_USAGE;
    } else if (status == RJ_EXIT_OK) {
        status = args.verb->offline ? RJ_EXIT_OK : rj_session_open(&args, true);
        status = status == RJ_EXIT_OK ? args.verb->run(&args) : status;
    }
    rj_args_fini(&args);
    return status;
}

/* A closed standard stream would be taken over by the client's first descriptor. It is opened the
 * wrong way round, so that using it still fails. */
static void occupy_closed_streams(void)
{
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++) {
        if (fcntl(file, F_GETFD) < 0) {
            (void)open("/dev/null", file == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    (void)signal(SIGPIPE, SIG_IGN);
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters. */
    tzset();
    size_t count = argc > 0 ? (size_t)argc - 1 : 0;
    int64_t now_ms = (int64_t)rj_clock_read().wall_ms;
    enum rj_exit status = count > 0 && strcmp(argv[1], RJ_COMPLETE_WORD) == 0
                              ? rj_complete(count - 1, argv + 2, now_ms)
                              : run(count, argv + 1, now_ms);
    rj_progress_clear();
    status = rj_show_fini(status);
    rj_session_close();
    rj_scratch_release();
    return (int)status;
}
