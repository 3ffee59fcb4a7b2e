/* The thread that follows for one term: it dials whoever leads, and steps the mirror or the copier.
 */
#include <liburing.h>
#include <poll.h>
#include <sys/socket.h>

#include "control/replica/internal.h"
#include "store/os/clock.h"
#include "store/os/linux_disk.h"
#include "store/os/report.h"

/* The pause before it dials again grows while links keep failing. */
#define FIRST_PAUSE_NS (10 * RJ_NS_PER_MS)
#define SHORT_PAUSES 200
#define LONG_PAUSE_NS (250 * RJ_NS_PER_MS)

struct watch {
    struct rj_completion completion;
    bool armed;
};

struct following {
    struct rj_replication *replication;
    struct rj_reactor *reactor;
    struct rj_linux_disk_queue disk;
    struct rj_follower *follower;
    struct rj_channel channel;
    struct watch readable;
    struct watch writable;

    uint64_t epoch; /* Whose leader it dials. */
    struct rj_whereabouts leader;
    unsigned failure_count;
    enum rj_err reported; /* The last failure of this leader's links that it has reported. */
};

static void on_ready(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    (void)result;
    (void)flags;
    RJ_CONTAINER_OF(completion, struct watch, completion)->armed = false;
}

static void arm(struct following *self, struct watch *watch, unsigned events)
{
    if (!watch->armed) {
        *watch = (struct watch){{on_ready}, true};
        io_uring_prep_poll_add(rj_reactor_stage(self->reactor, &watch->completion),
                               self->channel.fd, events);
    }
}

static void sleep_for(struct following *self, uint64_t timeout_ns)
{
    if (rj_doorbell_try_sleep(&self->replication->follower_bell)) {
        rj_reactor_sleep(self->reactor, timeout_ns);
    }
}

static bool wake(struct following *self)
{
    bool rung = atomic_load(&self->replication->follower_bell.state) == RJ_DOORBELL_RUNG;
    rj_doorbell_reset(&self->replication->follower_bell);
    (void)rj_reactor_poll(self->reactor);
    return rung;
}

/* Returns whether its leader is still the one to follow. */
static bool tell_member(struct following *self, enum rj_contact contact)
{
    struct rj_replication *replication = self->replication;
    struct rj_member *member = &replication->member;
    (void)pthread_mutex_lock(&replication->lock);
    bool is_news = member->contact_epoch != self->epoch || member->contact != contact;
    if (is_news || rj_replica_id(&replication->replica) != member->self.id ||
        replication->replica.has_log != member->self.has_log) {
        rj_member_describe(member, &replication->replica);
        rj_member_note_contact(member, self->epoch, contact);
        rj_doorbell_ring(&replication->council_bell);
    }
    member->lags = self->follower->lags;
    bool stays = member->charter.epoch == self->epoch;
    (void)pthread_mutex_unlock(&replication->lock);
    return stays;
}

static enum rj_err run_link(struct following *self)
{
    struct rj_follower *follower = self->follower;
    enum rj_err err = RJ_OK;
    uint64_t tell_ns = 0;
    while (err == RJ_OK || err == RJ_ERR_WAIT) {
        bool rung = wake(self);
        uint64_t now_ns = rj_clock_mono_ns();
        if (atomic_load(&self->replication->term_ends)) {
            return RJ_OK;
        }
        if (follower->is_welcome && (rung || now_ns >= tell_ns)) {
            tell_ns = now_ns + RJ_BEAT_NS;
            if (!tell_member(self,
                             follower->leader_stalls ? RJ_CONTACT_STALLED : RJ_CONTACT_HEARD)) {
                return RJ_OK;
            }
        }
        if ((err = rj_follower_step(follower, now_ns)) == RJ_ERR_WAIT) {
            if (!follower->is_backed_up) {
                arm(self, &self->readable, POLLIN);
            }
            if (rj_wire_is_sending(&follower->wire)) {
                arm(self, &self->writable, POLLOUT);
            }
            sleep_for(self, rj_max(rj_follower_deadline_ns(follower, now_ns), now_ns) - now_ns);
        }
    }
    return err;
}

static enum rj_err follow(struct following *self)
{
    uint64_t linked_ns = rj_clock_mono_ns();
    rj_follower_link(self->follower, &self->channel.pipe,
                     self->replication->plan->replicas.patience_ns, linked_ns);
    enum rj_err err = run_link(self);
    if (rj_clock_mono_ns() > linked_ns + RJ_NS_PER_S) {
        self->failure_count = 0;
        self->reported = RJ_OK;
    }
    (void)shutdown(self->channel.fd, SHUT_RDWR); /* Which ends the watches. */
    for ((void)wake(self);
         self->disk.queue.in_flight > 0 || self->readable.armed || self->writable.armed;
         (void)wake(self)) {
        sleep_for(self, RJ_NEVER);
    }
    rj_follower_unlink(self->follower);
    return err;
}

static void report_failure(struct following *self, enum rj_err err, const char *problem)
{
    if (err == RJ_OK || err == self->reported || self->follower->is_spent) {
        return;
    }
    self->reported = err;
    rj_report(RJ_WARNING, "cannot follow %s: %s", self->leader.name, problem);
}

static const char *explain(enum rj_err err)
{
    switch (err) {
    case RJ_ERR_DENIED:
        return "it lacks messages that were acknowledged and that this store has; to give them up, "
               "start this broker with an empty store.dir, and to keep them, stop that one";
    case RJ_ERR_NOT_LEADER:
        return "this store has followed a later leader";
    case RJ_ERR_UNSUPPORTED:
        return "its release of Ramjet replicates in another way";
    default:
        return rj_err_text(err);
    }
}

static void try_leader(struct following *self)
{
    struct rj_replication *replication = self->replication;
    (void)pthread_mutex_lock(&replication->lock);
    const struct rj_seat *seat = rj_member_leader(&replication->member);
    struct rj_channel_secret secret = rj_replication_secret(replication);
    if (self->epoch != replication->member.charter.epoch) {
        self->epoch = replication->member.charter.epoch;
        self->failure_count = 0;
        self->reported = RJ_ERR_CLOSED; /* As a leader does until its store is open. */
    }
    if (seat != NULL) {
        self->leader = seat->at;
    }
    (void)pthread_mutex_unlock(&replication->lock);

    self->failure_count++;
    if (seat == NULL) {
        return;
    }
    enum rj_err err = rj_channel_dial(&self->channel, &self->leader.link, &secret,
                                      rj_replication_dial_ns(replication));
    bool refused = err == RJ_ERR_NOT_FOUND;
    if (err == RJ_OK) {
        err = follow(self);
        report_failure(self, err, explain(err));
        rj_channel_close(&self->channel);
    } else {
        report_failure(self, err, self->channel.problem);
    }
    /* A link that this end has left for its own reasons says nothing of the leader. */
    enum rj_contact contact = refused ? RJ_CONTACT_REFUSED : RJ_CONTACT_LOST;
    (void)tell_member(self, self->follower->is_spent ? RJ_CONTACT_UNTRIED : contact);
}

static enum rj_err run(struct following *self)
{
    struct rj_replication *replication = self->replication;
    struct rj_replica *replica = &replication->replica;
    rj_linux_disk_queue_init(&self->disk, self->reactor);
    enum rj_err err =
        replication->store != NULL
            ? rj_mirror_create(replica, replication->store, &self->disk.queue, &self->follower)
            : rj_copier_create(replica, &self->follower);
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot follow: %s", rj_err_text(err));
        return err;
    }
    for ((void)wake(self); !atomic_load(&replication->term_ends); (void)wake(self)) {
        try_leader(self);
        if (self->follower->is_spent || replica->unsure || atomic_load(&replication->term_ends)) {
            break;
        }
        sleep_for(self, self->failure_count < SHORT_PAUSES ? FIRST_PAUSE_NS : LONG_PAUSE_NS);
    }
    rj_follower_destroy(self->follower);
    return replica->unsure ? RJ_ERR_IO : RJ_OK;
}

void *rj_following_run(void *argument)
{
    struct following self = {.replication = argument};
    enum rj_err err = rj_reactor_create(&self.replication->follower_bell, &self.reactor);
    if (err == RJ_OK) {
        err = run(&self);
        rj_reactor_destroy(self.reactor);
    }
    if (err != RJ_OK) {
        rj_replication_fail(self.replication);
    } else {
        atomic_store(&self.replication->follower_is_spent, true);
        rj_events_post(self.replication->events);
    }
    return NULL;
}
