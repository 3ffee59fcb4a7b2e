#include "control/replica/replication.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "control/process/host.h"
#include "control/replica/etcd.h"
#include "control/replica/internal.h"
#include "store/os/clock.h"
#include "store/os/report.h"

#define RETIRE_PATIENCE_NS (3 * RJ_NS_PER_S)

static struct rj_replication *lock(struct rj_replication *replication)
{
    (void)pthread_mutex_lock(&replication->lock);
    return replication;
}

static void unlock_with_news(struct rj_replication *replication)
{
    (void)pthread_mutex_unlock(&replication->lock);
    rj_doorbell_ring(&replication->council_bell);
}

static void read_roster(struct rj_replica_service *service, struct rj_replica_roster *out)
{
    struct rj_replication *replication =
        lock(RJ_CONTAINER_OF(service, struct rj_replication, service));
    rj_member_put_roster(&replication->member, rj_clock_mono_ns(), out);
    (void)pthread_mutex_unlock(&replication->lock);
}

static enum rj_err hand_over(struct rj_replica_service *service, struct rj_slice name,
                             struct rj_builder *problem)
{
    struct rj_replication *replication =
        lock(RJ_CONTAINER_OF(service, struct rj_replication, service));
    enum rj_err err = rj_member_hand_over(&replication->member, name, rj_clock_mono_ns(), problem);
    unlock_with_news(replication);
    return err;
}

static enum rj_err forget(struct rj_replica_service *service, struct rj_slice name,
                          struct rj_builder *problem)
{
    struct rj_replication *replication =
        lock(RJ_CONTAINER_OF(service, struct rj_replication, service));
    enum rj_err err = rj_member_forget(&replication->member, name, problem);
    unlock_with_news(replication);
    return err;
}

struct rj_replica_service *rj_replication_service(struct rj_replication *replication)
{
    return &replication->service;
}

/* NULL after the last. */
static struct rj_doorbell *bell_at(struct rj_replication *replication, size_t index)
{
    struct rj_doorbell *own[] = {&replication->council_bell, &replication->porter_bell,
                                 &replication->follower_bell, NULL};
    return index < RJ_MAX_REPLICAS ? &replication->tap_bells[index] : own[index - RJ_MAX_REPLICAS];
}

static enum rj_err draw(void *to, size_t bytes)
{
    if (getrandom(to, bytes, 0) != (ssize_t)bytes) {
        rj_report(RJ_ERROR, "the kernel gives no random bytes: %s", strerror(errno));
        return RJ_ERR_SYSTEM;
    }
    return RJ_OK;
}

static enum rj_err start(struct rj_replication *replication, const char *name,
                         void *(*body)(void *), pthread_t *thread, bool *runs)
{
    enum rj_err err =
        rj_host_start_thread(name, &replication->plan->control_cpus, body, replication, thread);
    *runs = err == RJ_OK;
    return err;
}

static void join(pthread_t thread, bool *runs, struct rj_doorbell *bell)
{
    if (*runs) {
        rj_doorbell_ring(bell);
        (void)pthread_join(thread, NULL);
        *runs = false;
    }
}

enum rj_err rj_replication_create(const struct rj_config *config, const struct rj_plan *plan,
                                  struct rj_events *events, struct rj_replication **out)
{
    struct rj_replication *replication = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *replication);
    if (replication == NULL) {
        rj_report(RJ_ERROR, "cannot start replication: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    *replication = (struct rj_replication){
        .service = {.read = read_roster, .hand_over = hand_over, .forget = forget},
        .plan = plan,
        .events = events,
        .listener = -1,
    };
    (void)pthread_mutex_init(&replication->lock, NULL);
    (void)pthread_cond_init(&replication->changed, NULL);
    struct rj_founding founding = {0};
    enum rj_err err = draw(&founding, sizeof founding);
    founding.group_id |= 1;
    rj_member_init(&replication->member, &plan->replicas, &founding);
    for (size_t i = 0; bell_at(replication, i) != NULL; i++) {
        bell_at(replication, i)->fd = -1;
        err = err == RJ_OK ? rj_doorbell_init(bell_at(replication, i)) : err;
    }
    if (err != RJ_OK ||
        (err = rj_channel_secret_load(config, &replication->operators_secret)) != RJ_OK ||
        (err = rj_etcd_create(config, plan, &replication->etcd)) != RJ_OK ||
        (err = rj_channel_listen(&plan->replicas.bind, &replication->listener)) != RJ_OK ||
        (err = start(replication, "rj-porter", rj_porter_run, &replication->porter,
                     &replication->porter_runs)) != RJ_OK) {
        rj_replication_destroy(replication);
        return err;
    }
    *out = replication;
    return RJ_OK;
}

void rj_replication_destroy(struct rj_replication *replication)
{
    if (replication == NULL) {
        return;
    }
    atomic_store(&replication->stops, true);
    join(replication->porter, &replication->porter_runs, &replication->porter_bell);
    if (replication->listener >= 0) {
        (void)close(replication->listener);
    }
    join(replication->council, &replication->council_runs, &replication->council_bell);
    rj_etcd_destroy(replication->etcd);
    for (lock(replication); replication->caller_count > 0;) {
        (void)pthread_cond_wait(&replication->changed, &replication->lock);
    }
    (void)pthread_mutex_unlock(&replication->lock);
    for (size_t i = 0; bell_at(replication, i) != NULL; i++) {
        rj_doorbell_fini(bell_at(replication, i));
    }
    (void)pthread_cond_destroy(&replication->changed);
    (void)pthread_mutex_destroy(&replication->lock);
    free(replication);
}

static struct rj_mandate mandate_of(struct rj_replication *replication)
{
    const struct rj_mandate *held = rj_member_mandate(&lock(replication)->member);
    struct rj_mandate mandate = held != NULL ? *held : (struct rj_mandate){0};
    (void)pthread_mutex_unlock(&replication->lock);
    return mandate;
}

static void describe(struct rj_replication *replication)
{
    rj_member_describe(&lock(replication)->member, &replication->replica);
    unlock_with_news(replication);
}

enum rj_err rj_replication_open(struct rj_replication *replication, struct rj_disk *disk,
                                const struct rj_store_settings *settings, struct rj_store **out)
{
    struct rj_replica *replica = &replication->replica;
    const struct rj_replica_settings *terms = &replication->plan->replicas;
    uint64_t seed = 0;
    enum rj_err err = RJ_OK;
    if (replica->disk == NULL &&
        ((err = draw(&seed, sizeof seed)) != RJ_OK ||
         (err = rj_replica_init(replica, disk, rj_slice_of_text(terms->self.name), seed)) !=
             RJ_OK)) {
        return err;
    }
    struct rj_mandate mandate = mandate_of(replication);
    replication->store = NULL;
    err = mandate.epoch > 0
              ? rj_replica_lead(replica, settings, mandate, rj_clock_read(), &replication->store)
              : rj_replica_follow(replica, settings, rj_clock_read(), &replication->store);
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return err;
    }
    *out = replication->store = err == RJ_OK ? replication->store : NULL;
    replication->epoch = err == RJ_OK ? mandate.epoch : 0;
    if (replication->epoch > 0) {
        rj_quorum_init(&replication->quorum, *out, terms->patience_ns, replication->tap_bells,
                       &replication->council_bell);
    } else if (mandate.epoch > 0) {
        rj_member_stand_down(&lock(replication)->member, mandate.epoch);
        unlock_with_news(replication);
    }
    describe(replication);
    return RJ_OK;
}

enum rj_err rj_replication_begin_term(struct rj_replication *replication)
{
    atomic_store(&replication->term_ends, false);
    atomic_store(&replication->follower_is_spent, false);
    enum rj_err err = replication->council_runs
                          ? RJ_OK
                          : start(replication, "rj-council", rj_council_run, &replication->council,
                                  &replication->council_runs);
    if (err == RJ_OK && replication->epoch == 0) {
        return start(replication, "rj-follower", rj_following_run, &replication->follower,
                     &replication->follower_runs);
    }
    if (err == RJ_OK) {
        rj_member_lead(&lock(replication)->member, &replication->quorum, replication->epoch,
                       rj_clock_mono_ns());
        unlock_with_news(replication);
    }
    return err;
}

void rj_replication_end_term(struct rj_replication *replication)
{
    atomic_store(&replication->term_ends, true);
    join(replication->follower, &replication->follower_runs, &replication->follower_bell);
    if (replication->epoch > 0) {
        struct rj_member *member = &lock(replication)->member;
        /* If the term never began, its store may be closed already. */
        if (member->quorum != NULL) {
            rj_quorum_abandon(member->quorum);
            struct rj_replica *replica = &replication->replica;
            replica->committed = rj_max(replica->committed, rj_quorum_committed(member->quorum));
        }
        rj_member_stand_down(member, replication->epoch);
        while (replication->relay_count > 0) {
            (void)pthread_cond_wait(&replication->changed, &replication->lock);
        }
        unlock_with_news(replication);
        rj_quorum_fini(&replication->quorum);
        replication->epoch = 0;
    }
    describe(replication);
}

bool rj_replication_leads(const struct rj_replication *replication)
{
    return replication->epoch > 0;
}

bool rj_replication_term_is_over(struct rj_replication *replication)
{
    return atomic_load(&replication->follower_is_spent) ||
           mandate_of(replication).epoch != replication->epoch;
}

bool rj_replication_has_failed(struct rj_replication *replication)
{
    return atomic_load(&replication->failed);
}

/* The lock is held. */
static bool tries_handing_over(struct rj_replication *replication)
{
    struct rj_builder ignored = rj_builder_growing();
    enum rj_err err =
        rj_member_hand_over(&replication->member, RJ_LITERAL(""), rj_clock_mono_ns(), &ignored);
    rj_builder_fini(&ignored);
    rj_doorbell_ring(&replication->council_bell);
    return err == RJ_OK;
}

void rj_replication_step_aside(struct rj_replication *replication)
{
    (void)tries_handing_over(lock(replication));
    (void)pthread_mutex_unlock(&replication->lock);
}

void rj_replication_retire(struct rj_replication *replication)
{
    struct rj_member *member = &lock(replication)->member;
    uint64_t deadline_ns = rj_clock_mono_ns() + RETIRE_PATIENCE_NS;
    member->retires = true;
    if (!tries_handing_over(replication)) {
        rj_member_leave(member, 0, rj_clock_mono_ns());
    }
    while (rj_member_holds_on(member) &&
           rj_clock_wait_before(&replication->changed, &replication->lock, deadline_ns)) {
    }
    (void)pthread_mutex_unlock(&replication->lock);
}
