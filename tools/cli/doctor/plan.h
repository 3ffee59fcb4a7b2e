/* Chooses CPUs for the broker's roles. Unlike the broker's own default, it knows which are
 * isolated, which share a core or a memory node, and which take interrupts. */
#pragma once
#include "tools/cli/doctor/host.h"

struct rj_site_plan {
    cpu_set_t io;
    cpu_set_t dispatch;
    cpu_set_t busy; /* Both of those. */
    cpu_set_t control;
    bool polls; /* Its threads need never sleep. */
};

struct rj_site_plan rj_site_plan(const struct rj_site *site);
/* Those of `cpus` that take far more than their share of `interrupts`, and many. */
cpu_set_t rj_site_interrupted(const struct rj_site *site, const cpu_set_t *cpus,
                              const uint64_t *interrupts);
