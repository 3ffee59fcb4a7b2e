/* How a command ends: its exit status, and the lines that explain it on standard error.
 * Whatever these print is escaped, so arguments may be anybody's text. Thread: main. */
#pragma once
#include "codec/base/basics.h"

/* Constant, status, meaning. */
#define RJ_EXITS(X)                                                                      \
    X(OK, 0, "Success.")                                                                 \
    X(FAILED, 1, "A request was refused, a file could not be used, or you answered no.") \
    X(USAGE, 2, "The arguments are wrong. Nothing was done.")                            \
    X(UNREACHABLE, 3, "No name server or broker answered in time.")                      \
    X(NOT_FOUND, 4, "The topic, group, message, account or store does not exist.")       \
    X(DENIED, 5, "The account, its secret or its rights were refused.")                  \
    X(UNSUPPORTED, 6, "This broker lacks the feature.")                                  \
    X(PROBLEMS, 7, "A check ran, and found a problem.")                                  \
    X(PARTIAL, 8, "Only a part was done: some messages failed, or some brokers did.")    \
    X(INTERRUPTED, 130, "A signal ended the work before it was complete.")

enum rj_exit {
#define X(name, status, meaning) RJ_EXIT_##name = (status),
    RJ_EXITS(X)
#undef X
};

/* Prints the cause of a failure, and returns `status`. */
RJ_PRINTF(2, 3) enum rj_exit rj_cli_fail(enum rj_exit status, const char *format, ...);
/* Prints the next step, under the line before. */
RJ_PRINTF(1, 2) void rj_cli_hint(const char *format, ...);
/* Prints something that is no part of the result. */
RJ_PRINTF(1, 2) void rj_cli_note(const char *format, ...);

/* Asks whether to go on, as in "Delete topic x", unless that is `granted`. With no terminal to ask,
 * it is refused. */
RJ_PRINTF(2, 3) enum rj_exit rj_cli_confirm(bool granted, const char *format, ...);

/* From now on the first SIGINT, SIGTERM or SIGHUP is only noted, and interrupts system calls. A
 * second of a kind ends the program. */
void rj_cli_catch_signals(void);
bool rj_cli_interrupted(void);
