/* The thread that reads etcd for the member, and puts its motions. */
#include "control/replica/etcd.h"
#include "control/replica/internal.h"
#include "store/os/clock.h"
#include "store/os/report.h"

struct council {
    struct rj_replication *replication;
    struct rj_view view;
    struct rj_motion motion;
    uint64_t log_epoch; /* The member's, before the view was read. */
    bool has_complained;
};

static bool read_view(struct council *council)
{
    struct rj_replication *replication = council->replication;
    (void)pthread_mutex_lock(&replication->lock);
    struct rj_presence self = replication->member.self;
    council->log_epoch = replication->member.log_epoch;
    (void)pthread_mutex_unlock(&replication->lock);

    bool read = rj_etcd_attend(replication->etcd, &self) == RJ_OK &&
                rj_etcd_read(replication->etcd, &council->view) == RJ_OK;
    if (!read && !council->has_complained) {
        rj_report(RJ_WARNING, "cannot use etcd: %s", rj_etcd_problem(replication->etcd));
    } else if (read && council->has_complained) {
        rj_report(RJ_INFO, "etcd answers again");
    }
    council->has_complained = !read;
    return read;
}

static uint64_t mandated_epoch(const struct rj_member *member)
{
    const struct rj_mandate *mandate = rj_member_mandate(member);
    return mandate != NULL ? mandate->epoch : 0;
}

/* Returns how long to pause. */
static uint64_t sit(struct council *council)
{
    struct rj_replication *replication = council->replication;
    struct rj_member *member = &replication->member;
    bool read = read_view(council);

    (void)pthread_mutex_lock(&replication->lock);
    if (member->log_epoch != council->log_epoch) {
        /* The view may be older than the store, and would pass for an etcd that has gone back. */
        (void)pthread_mutex_unlock(&replication->lock);
        return 0;
    }
    uint64_t now_ns = rj_clock_mono_ns();
    uint64_t revision = member->revision;
    uint64_t epoch = mandated_epoch(member);
    rj_member_learn(member, read ? &council->view : NULL, now_ns);
    bool moves = rj_member_step(member, now_ns, &council->motion);
    uint64_t pause_ns = rj_member_pause_ns(member);
    if (member->is_foreign) {
        rj_replication_fail(replication);
    } else if (epoch != mandated_epoch(member)) {
        rj_events_post(replication->events);
        pause_ns = 0;
    }
    if (revision != member->revision) {
        rj_doorbell_ring(&replication->follower_bell);
    }
    (void)pthread_cond_broadcast(&replication->changed);
    (void)pthread_mutex_unlock(&replication->lock);

    return moves && rj_etcd_move(replication->etcd, &council->motion) == RJ_OK ? 0 : pause_ns;
}

void *rj_council_run(void *argument)
{
    struct rj_replication *replication = argument;
    struct council council = {.replication = replication};
    for (;;) {
        rj_doorbell_reset(&replication->council_bell);
        if (atomic_load(&replication->stops)) {
            return NULL;
        }
        uint64_t pause_ns = sit(&council);
        if (pause_ns > 0) {
            rj_doorbell_wait(&replication->council_bell, (int)(pause_ns / RJ_NS_PER_MS));
        }
    }
}
