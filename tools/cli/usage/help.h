/* Explains commands, from the table. */
#pragma once
#include "tools/cli/usage/commands.h"

void rj_help_show(const struct rj_verb *verb);

/* Both are scratch memory: "ramjet tail TOPIC [options]", and "-c, --count N". */
const char *rj_help_synopsis(const struct rj_verb *verb);
const char *rj_help_option_label(enum rj_option option);
