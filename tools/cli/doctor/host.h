/* What the kernel says of a host, read from proc and sys under a root. Texts are scratch memory. */
#pragma once
#include <sched.h>

#include "tools/cli/output/document.h"

struct rj_site {
    const char *root; /* "" for this very host, on which system calls can be tried too. */
    cpu_set_t online;
    cpu_set_t allowed; /* To this process. */
    cpu_set_t isolated;
    /* How many interrupts of devices each CPU has taken, and how many of those from disks. */
    uint64_t interrupts[CPU_SETSIZE];
    uint64_t disk_interrupts[CPU_SETSIZE];
};

/* False if `root` does not list its CPUs. */
bool rj_site_init(struct rj_site *site, const char *root);

/* A file's text without the space around it, or "" if it cannot be read. */
RJ_PRINTF(2, 3) const char *rj_site_read(const struct rj_site *site, const char *format, ...);
/* What follows `label` on the line of `text` that starts with it, or "". */
const char *rj_site_field(const char *text, const char *label);
/* The number that starts `text`: INT64_MAX for "unlimited", and -1 if there is none. */
int64_t rj_site_number(const char *text);

/* Lists of CPUs, as in "0-3,8". */
cpu_set_t rj_cpus_parse(const char *list);
const char *rj_cpus_text(const cpu_set_t *cpus);
