#include "control/metrics/pulse.h"

#include <stdio.h>
#include <stdlib.h>

#include "control/process/host.h"
#include "store/os/clock.h"

#define BEAT_NS RJ_NS_PER_S

struct rj_pulse {
    struct rj_dataplane *dataplane;
    uint64_t stall_ns;
    pthread_t thread;
    struct rj_vitals readings[2]; /* The thread's own. */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stops;
    uint64_t asked_disk_ns; /* RJ_NEVER unless the thread is waiting for the file system. */
    double fullness;
    struct rj_health health;
    struct rj_history *history;
};

/* It holds the lock, and lets go of it meanwhile. */
static void read_vitals(struct rj_pulse *pulse, struct rj_vitals *out)
{
    struct rj_time now = rj_clock_read();
    pulse->asked_disk_ns = now.mono_ns;
    (void)pthread_mutex_unlock(&pulse->lock);
    rj_vitals_read(pulse->dataplane, now, out);
    double fullness = rj_store_fullness(pulse->dataplane->plant.store);
    (void)pthread_mutex_lock(&pulse->lock);
    pulse->asked_disk_ns = RJ_NEVER;
    pulse->fullness = fullness;
}

static void *beat(void *argument)
{
    struct rj_pulse *pulse = argument;
    (void)pthread_mutex_lock(&pulse->lock);
    read_vitals(pulse, &pulse->readings[0]);
    for (unsigned count = 0; !pulse->stops;) {
        const struct rj_vitals *earlier = &pulse->readings[count % 2];
        if (!rj_clock_wait_before(&pulse->changed, &pulse->lock, earlier->at.mono_ns + BEAT_NS)) {
            struct rj_vitals *later = &pulse->readings[++count % 2];
            read_vitals(pulse, later);
            rj_health_judge(&pulse->health, earlier, later, pulse->stall_ns / BEAT_NS);
            rj_history_add(pulse->history, earlier, later, pulse->fullness);
        }
    }
    (void)pthread_mutex_unlock(&pulse->lock);
    return NULL;
}

static void release(struct rj_pulse *pulse)
{
    (void)pthread_cond_destroy(&pulse->changed);
    (void)pthread_mutex_destroy(&pulse->lock);
    free(pulse->history);
    free(pulse);
}

enum rj_err rj_pulse_create(struct rj_dataplane *dataplane, uint64_t stall_ns,
                            const cpu_set_t *cpus, struct rj_pulse **out)
{
    struct rj_pulse *pulse = calloc(1, sizeof *pulse);
    if (pulse == NULL || (pulse->history = rj_history_create()) == NULL) {
        free(pulse);
        rj_report(RJ_ERROR, "cannot start the health checks: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    pulse->dataplane = dataplane;
    pulse->stall_ns = stall_ns;
    pulse->asked_disk_ns = RJ_NEVER;
    (void)pthread_mutex_init(&pulse->lock, NULL);
    (void)pthread_cond_init(&pulse->changed, NULL);
    enum rj_err err = rj_host_start_thread("rj-pulse", cpus, beat, pulse, &pulse->thread);
    if (err != RJ_OK) {
        release(pulse);
        return err;
    }
    *out = pulse;
    return RJ_OK;
}

void rj_pulse_destroy(struct rj_pulse *pulse)
{
    (void)pthread_mutex_lock(&pulse->lock);
    pulse->stops = true;
    (void)pthread_cond_signal(&pulse->changed);
    (void)pthread_mutex_unlock(&pulse->lock);
    (void)pthread_join(pulse->thread, NULL);
    release(pulse);
}

bool rj_pulse_is_healthy(struct rj_pulse *pulse, char problem[RJ_HEALTH_TEXT_BYTES])
{
    (void)pthread_mutex_lock(&pulse->lock);
    bool stuck = pulse->asked_disk_ns != RJ_NEVER &&
                 rj_clock_mono_ns() - pulse->asked_disk_ns > pulse->stall_ns;
    (void)snprintf(problem, RJ_HEALTH_TEXT_BYTES, "%s",
                   stuck ? "the store's file system does not answer" : pulse->health.problem);
    (void)pthread_mutex_unlock(&pulse->lock);
    return problem[0] == '\0';
}

double rj_pulse_fullness(struct rj_pulse *pulse)
{
    (void)pthread_mutex_lock(&pulse->lock);
    double fullness = pulse->fullness;
    (void)pthread_mutex_unlock(&pulse->lock);
    return fullness;
}

void rj_pulse_put_history(struct rj_pulse *pulse, uint64_t first, struct rj_json_writer *json)
{
    (void)pthread_mutex_lock(&pulse->lock);
    rj_history_put(pulse->history, first, json);
    (void)pthread_mutex_unlock(&pulse->lock);
}
