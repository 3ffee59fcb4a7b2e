/* The console: the files of its page, which are part of the program, and the data that it asks for.
 * Thread: an HTTP connection's. */
#pragma once
#include "control/console/visit.h"

/* False if the path is for data instead. */
bool rj_console_serve_file(struct rj_exchange *exchange);
void rj_console_serve_data(struct rj_visit *visit);

/* What `embed` makes of page/. The last has no name. */
extern const struct rj_console_file {
    const char *name;
    const uint8_t *data;
    size_t bytes;
} rj_console_files[];

/* lists.c and messages.c. The visitor has logged in. */
void rj_console_list_topics(struct rj_visit *visit);
void rj_console_list_groups(struct rj_visit *visit);
void rj_console_find_messages(struct rj_visit *visit);
