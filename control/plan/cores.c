/* Puts roles on threads, and threads on CPUs. */
#include "control/plan/plan.h"
#include "store/os/cpus.h"

static enum rj_err check_allowed(const struct rj_list *cpus, const struct rj_origin *origin,
                                 const cpu_set_t *allowed)
{
    for (unsigned i = 0; i < cpus->count; i++) {
        if (!CPU_ISSET(cpus->items[i], allowed)) {
            struct rj_builder list = rj_builder_growing();
            rj_cpus_put(&list, allowed);
            rj_origin_report(origin, RJ_ERROR,
                             "CPU %u is outside this process's affinity mask, which is %.*s; "
                             "choose from it, or widen it with taskset or CPUAffinity",
                             (unsigned)cpus->items[i], RJ_SLICE_ARGS(rj_builder_slice(&list)));
            rj_builder_fini(&list);
            return RJ_ERR_INVALID;
        }
    }
    return RJ_OK;
}

static cpu_set_t set_of(const struct rj_list *cpus)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (unsigned i = 0; i < cpus->count; i++) {
        CPU_SET(cpus->items[i], &set);
    }
    return set;
}

/* `count` CPUs of `set`, after the first `skip`. */
static struct rj_list list_of(const cpu_set_t *set, unsigned skip, unsigned count)
{
    struct rj_list list = {0};
    for (unsigned cpu = 0, seen = 0; cpu < CPU_SETSIZE && list.count < count; cpu++) {
        if (CPU_ISSET(cpu, set) && seen++ >= skip) {
            list.items[list.count++] = cpu;
        }
    }
    return list;
}

/* Those of `allowed` that are not `taken`, or all when that leaves none. `taken` is a subset. */
static cpu_set_t spare_cpus(const cpu_set_t *allowed, const cpu_set_t *taken)
{
    cpu_set_t spare;
    CPU_XOR(&spare, allowed, taken);
    return CPU_COUNT(&spare) > 0 ? spare : *allowed;
}

static void choose_cpus(const struct rj_config *config, const struct rj_host *host,
                        struct rj_list *io, struct rj_list *dispatch)
{
    *io = config->cores_io;
    *dispatch = config->cores_dispatch;
    if (io->count > 0 || dispatch->count > 0) {
        cpu_set_t given = set_of(io->count > 0 ? io : dispatch);
        if (io->count == 0 || dispatch->count == 0) {
            *(io->count == 0 ? io : dispatch) = list_of(&given, 0, RJ_MAX_CORES);
        }
        return;
    }
    cpu_set_t control = set_of(&config->cores_control);
    cpu_set_t pool = spare_cpus(&host->cpus, &control);
    if (CPU_COUNT(&pool) <= 2) {
        *io = *dispatch = list_of(&pool, 0, 1);
        return;
    }
    /* The first CPU usually takes the most interrupts, so it is left to the control plane. */
    unsigned each = CPU_COUNT(&pool) >= 8 ? 2 : 1;
    *io = list_of(&pool, 1, each);
    *dispatch = list_of(&pool, 1 + each, each);
}

/* The thread of the `mention`-th mention of `cpu`, from 0, which is added if it is new. */
static struct rj_core_roles *thread_for(struct rj_plan *plan, uint64_t cpu, unsigned mention,
                                        const struct rj_origin *origin)
{
    struct rj_dataplane_settings *dataplane = &plan->dataplane;
    for (unsigned core = 0; core < dataplane->core_count; core++) {
        if (plan->core_cpus[core] == cpu && mention-- == 0) {
            return &dataplane->cores[core];
        }
    }
    if (dataplane->core_count == RJ_MAX_CORES) {
        rj_origin_report(origin, RJ_ERROR, "the roles would take more than %d threads",
                         RJ_MAX_CORES);
        return NULL;
    }
    plan->core_cpus[dataplane->core_count] = (unsigned)cpu;
    return &dataplane->cores[dataplane->core_count++];
}

static unsigned earlier_mentions(const struct rj_list *cpus, unsigned index)
{
    unsigned count = 0;
    for (unsigned i = 0; i < index; i++) {
        count += cpus->items[i] == cpus->items[index];
    }
    return count;
}

static enum rj_err place_roles(const struct rj_config *config, const struct rj_list *io,
                               const struct rj_list *dispatch, struct rj_plan *plan)
{
    for (unsigned i = 0; i < io->count; i++) {
        plan->core_cpus[i] = (unsigned)io->items[i];
        plan->dataplane.cores[i].io = true;
    }
    plan->dataplane.core_count = io->count;
    for (unsigned i = 0; i < dispatch->count; i++) {
        struct rj_core_roles *roles = thread_for(
            plan, dispatch->items[i], earlier_mentions(dispatch, i), &config->at.cores_dispatch);
        if (roles == NULL) {
            return RJ_ERR_INVALID;
        }
        roles->dispatch = true;
    }
    const struct rj_list *writer = config->cores_writer.count ? &config->cores_writer : dispatch;
    struct rj_core_roles *roles = thread_for(plan, writer->items[0], 0, &config->at.cores_writer);
    if (roles == NULL) {
        return RJ_ERR_INVALID;
    }
    roles->write = true;
    return RJ_OK;
}

enum rj_err rj_plan_cores(const struct rj_config *config, const struct rj_host *host,
                          struct rj_plan *plan)
{
    const cpu_set_t *allowed = &host->cpus;
    if (check_allowed(&config->cores_io, &config->at.cores_io, allowed) != RJ_OK ||
        check_allowed(&config->cores_dispatch, &config->at.cores_dispatch, allowed) != RJ_OK ||
        check_allowed(&config->cores_writer, &config->at.cores_writer, allowed) != RJ_OK ||
        check_allowed(&config->cores_control, &config->at.cores_control, allowed) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    struct rj_list io;
    struct rj_list dispatch;
    choose_cpus(config, host, &io, &dispatch);
    if (place_roles(config, &io, &dispatch, plan) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    plan->io_count = io.count;
    plan->store.shard_count = dispatch.count;
    plan->dataplane.spin_ns = config->cores_spin;
    plan->dataplane.slow_workers = (unsigned)config->cores_slow_workers;

    cpu_set_t busy;
    CPU_ZERO(&busy);
    for (unsigned core = 0; core < plan->dataplane.core_count; core++) {
        CPU_SET(plan->core_cpus[core], &busy);
    }
    plan->control_cpus = config->cores_control.count > 0 ? set_of(&config->cores_control)
                                                         : spare_cpus(allowed, &busy);
    if (config->cores_spin == RJ_NEVER && (unsigned)CPU_COUNT(&busy) < plan->dataplane.core_count) {
        rj_origin_report(&config->at.cores_spin, RJ_WARNING,
                         "threads that share a CPU and always poll will hold each other up");
    }
    return RJ_OK;
}
