/* The command line of ramjetd. */
#pragma once
#include "control/config/config.h"

enum rj_action {
    RJ_ACTION_SERVE,
    RJ_ACTION_CHECK,
    RJ_ACTION_HELP,
    RJ_ACTION_VERSION,
    RJ_ACTION_REFERENCE,
    RJ_ACTION_SAMPLE,
    RJ_ACTION_MANUAL
};

extern const char rj_options_help[];

/* Fills `config` from the defaults, the file and then each --set, wherever they stand. It borrows
 * from `argv`. A failure is reported. Thread: one at a time, as getopt's state is global. */
RJ_MUST_USE enum rj_err rj_options_parse(int argc, char **argv, struct rj_config *config,
                                         enum rj_action *action);
