/* Sets of CPUs as text. */
#pragma once
#include <sched.h>

#include "codec/base/builder.h"

/* In the kernel's form, such as "0,2-4". */
static inline void rj_cpus_put(struct rj_builder *out, const cpu_set_t *cpus)
{
    const char *separator = "";
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus)) {
            continue;
        }
        if (cpu == 0 || !CPU_ISSET(cpu - 1, cpus)) {
            rj_builder_printf(out, "%s%u", separator, cpu);
            separator = ",";
        } else if (cpu + 1 == CPU_SETSIZE || !CPU_ISSET(cpu + 1, cpus)) {
            rj_builder_printf(out, "-%u", cpu);
        }
    }
}
