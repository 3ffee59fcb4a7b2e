#include "control/metrics/vitals.h"

static void take(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    static const struct {
        const char *name;
        size_t at;
    } wanted[] = {
#define X(member, name) {name, offsetof(struct rj_sums, member)},
        RJ_VITAL_SUMS(X)
#undef X
    };
    struct rj_sums *sums = RJ_CONTAINER_OF(sink, struct rj_sums, sink);
    for (size_t i = 0; i < RJ_COUNT_OF(wanted); i++) {
        if (strcmp(sample->name, wanted[i].name) == 0) {
            *(double *)(void *)((char *)sums + wanted[i].at) += sample->value;
        }
    }
    if (sums->next != NULL) {
        sums->next->take(sums->next, sample);
    }
}

struct rj_sums rj_sums_before(struct rj_sample_sink *next)
{
    return (struct rj_sums){.sink = {take}, .next = next};
}

void rj_vitals_read(struct rj_dataplane *dataplane, struct rj_time now, struct rj_vitals *out)
{
    const struct rj_plant *plant = &dataplane->plant;
    out->at = now;
    out->sums = rj_sums_before(NULL);
    rj_store_collect(plant->store, &out->sums.sink);
    rj_dataplane_collect(dataplane, &out->sums.sink);
    rj_latency_sum(plant, &out->latencies);
    out->core_count = plant->settings.core_count;
    for (unsigned i = 0; i < out->core_count; i++) {
        struct rj_core *core = &dataplane->cores[i];
        out->cores[i].turns = rj_counter_read(&core->turns);
        out->cores[i].busy_ns = rj_counter_read(&core->busy_ns);
        rj_doorbell_ring(core->bell);
    }
}
