/* Answers the shells' completion scripts, which know nothing of the commands themselves. */
#pragma once
#include "tools/cli/output/outcome.h"

#define RJ_COMPLETE_WORD "__complete"

/* The last of `words` is the one being typed. Prints a line for each candidate, with a tab before
 * any description; or the one line ":file" or ":dir", which leaves it to the shell. */
enum rj_exit rj_complete(size_t count, char *const *words, int64_t now_ms);
