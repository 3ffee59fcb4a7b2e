/* A progress bar on standard error, if that is a terminal. Thread: main. */
#pragma once
#include "codec/base/basics.h"

/* Draws it ten times a second at most, and not for work that is over in a moment. With a
 * `total_bytes` of 0, it shows only the amount and the rate. */
void rj_progress_show(const char *label, uint64_t done_bytes, uint64_t total_bytes);
/* Takes it off the screen, until it is next drawn. */
void rj_progress_clear(void);
