#include "tools/cli/doctor/plan.h"

#define MAX_NODES 64
#define MAX_EACH 4
/* Fewer than these are left over from the boot. */
#define MANY_INTERRUPTS 10000

static void remove_cpus(cpu_set_t *from, const cpu_set_t *gone)
{
    cpu_set_t both;
    CPU_AND(&both, from, gone);
    CPU_XOR(from, from, &both);
}

/* The CPU and the other threads of its core. */
static cpu_set_t core_of(const struct rj_site *site, unsigned cpu)
{
    cpu_set_t core = rj_cpus_parse(
        rj_site_read(site, "/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu));
    CPU_SET(cpu, &core);
    return core;
}

/* The part of `pool` in the memory node that has most of it. Rings are slow between nodes. */
static cpu_set_t within_a_node(const struct rj_site *site, const cpu_set_t *pool)
{
    cpu_set_t best;
    CPU_ZERO(&best);
    for (unsigned node = 0; node < MAX_NODES; node++) {
        cpu_set_t cpus =
            rj_cpus_parse(rj_site_read(site, "/sys/devices/system/node/node%u/cpulist", node));
        CPU_AND(&cpus, &cpus, pool);
        best = CPU_COUNT(&cpus) > CPU_COUNT(&best) ? cpus : best;
    }
    return CPU_COUNT(&best) > 1 ? best : *pool;
}

cpu_set_t rj_site_interrupted(const struct rj_site *site, const cpu_set_t *cpus,
                              const uint64_t *interrupts)
{
    uint64_t total = 0;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        total += interrupts[cpu];
    }
    cpu_set_t loaded;
    CPU_ZERO(&loaded);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, cpus) && interrupts[cpu] >= MANY_INTERRUPTS &&
            interrupts[cpu] / 3 * 2 > total / (unsigned)CPU_COUNT(&site->online)) {
            CPU_SET(cpu, &loaded);
        }
    }
    return loaded;
}

/* One CPU of each core of `pool`, the most suitable first. Returns how many. */
static unsigned rank_cores(const struct rj_site *site, cpu_set_t pool, unsigned *ranked)
{
    cpu_set_t shunned = rj_site_interrupted(site, &pool, site->interrupts);
    cpu_set_t of_disks = rj_site_interrupted(site, &pool, site->disk_interrupts);
    CPU_OR(&shunned, &shunned, &of_disks);
    unsigned count = 0;
    /* The kernel's own chores fall on CPU 0, so its core comes after the quiet ones. */
    for (unsigned pass = 0; pass < 3; pass++) {
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (!CPU_ISSET(cpu, &pool)) {
                continue;
            }
            cpu_set_t core = core_of(site, cpu);
            cpu_set_t noisy;
            CPU_AND(&noisy, &core, &shunned);
            if ((CPU_COUNT(&noisy) > 0 ? 2U : CPU_ISSET(0, &core) ? 1U : 0U) == pass) {
                ranked[count++] = cpu;
                remove_cpus(&pool, &core);
            }
        }
    }
    return count;
}

struct rj_site_plan rj_site_plan(const struct rj_site *site)
{
    bool isolated = CPU_COUNT(&site->isolated) > 0;
    unsigned ranked[CPU_SETSIZE] = {0};
    unsigned cores =
        rank_cores(site, within_a_node(site, isolated ? &site->isolated : &site->allowed), ranked);
    /* Unless they are isolated, half of the cores are left to the kernel and the control plane. */
    unsigned each = (unsigned)rj_min(isolated     ? cores / 2
                                     : cores >= 3 ? rj_max(cores / 4, 1)
                                                  : 0,
                                     MAX_EACH);
    struct rj_site_plan plan = {.control = site->allowed, .polls = isolated};
    for (unsigned i = 0; i < rj_max(2 * each, 1); i++) {
        CPU_SET(ranked[i], i < each ? &plan.io : &plan.dispatch);
        CPU_SET(ranked[i], &plan.busy);
        cpu_set_t core = core_of(site, ranked[i]);
        remove_cpus(&plan.control, &core);
        /* Polling starves the kernel thread that completes a write on that CPU. */
        plan.polls &= site->disk_interrupts[ranked[i]] < MANY_INTERRUPTS;
    }
    plan.io = each > 0 ? plan.io : plan.dispatch;
    remove_cpus(&plan.control, &site->isolated);
    if (CPU_COUNT(&plan.control) == 0) {
        plan.control = site->allowed;
        remove_cpus(&plan.control, &plan.busy);
    }
    plan.control = CPU_COUNT(&plan.control) > 0 ? plan.control : site->allowed;
    return plan;
}
