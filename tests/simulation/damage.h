/* Flips bits on the disk, where the broker promises to lose no more than the message that is hit,
 * and checks what it reports of that. */
#pragma once
#include "store/os/report.h"

/* While the broker is up. Each may find nothing to hit. */
void damage_message(void);
void damage_page(void);
void damage_copied_entry(void);
void damage_flush_header(void);
/* While it is down. It also deletes them. */
void damage_checkpoints(void);

/* For each report. */
void damage_hear_report(enum rj_level level, const char *text);
