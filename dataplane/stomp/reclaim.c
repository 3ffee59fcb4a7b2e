/* Deletes the destinations of sessions that have gone.
 *
 * Such a topic's `meters` hold when it last had a subscriber and when it was last sent to. Any I/O
 * role stamps the first, and the first role looks at them in turn. */
#include "dataplane/core/objects.h"
#include "dataplane/stomp/table.h"
#include "store/base/array.h"
#include "store/os/report.h"
#include "store/shard/lending.h"

enum {
    SUBSCRIBED,
    SENT_TO,
    BURST = 256,
    AT_ONCE = RJ_MAX_PENDING_OBJECTS / 4
};

#define DOOMED RJ_NEVER
/* One with nothing unread goes after this long, since nobody could tell. */
#define EMPTY_PATIENCE_NS (60 * RJ_NS_PER_S)

struct reclaiming {
    uint64_t topic_id;
    uint64_t sent_ns;
    uint64_t unread;
    bool is_overdue;
    bool deleted;
};

static _Atomic uint64_t *meter_of(const struct rj_object *topic, unsigned which)
{
    return &((struct rj_object *)topic)->meters[which];
}

static uint64_t patience_ns(const struct rj_station *at)
{
    return at->plant->settings.stomp.session_patience_ms * RJ_NS_PER_MS;
}

static uint64_t round_ns(const struct rj_station *at)
{
    return rj_min(patience_ns(at), EMPTY_PATIENCE_NS) / 4;
}

bool rj_stomp_note_send(const struct rj_object *topic, struct rj_time now)
{
    uint64_t earlier = atomic_load(meter_of(topic, SENT_TO));
    while (earlier < now.mono_ns &&
           !atomic_compare_exchange_weak(meter_of(topic, SENT_TO), &earlier, now.mono_ns)) {
    }
    return earlier != DOOMED;
}

void rj_stomp_watch_transient(struct rj_stomp_role *role, const struct rj_object *topic)
{
    if (RJ_ARRAY_MAKE_ROOM(&role->transients)) {
        role->transients.items[role->transients.count++] = topic->id;
    }
}

static enum rj_verdict release_queue(struct rj_station *at, struct rj_request *req)
{
    struct rj_queue *queue =
        rj_shard_find_queue(at->shard, rj_queue_key(RJ_STATE(req, struct reclaiming)->topic_id, 0));
    bool waits = queue != NULL && rj_shard_release_queue(at->shard, queue) == RJ_ERR_WAIT;
    return waits && !rj_station_is_stopping(at) ? RJ_RETRY : RJ_DONE;
}

static enum rj_verdict delete_topic(struct rj_station *at, struct rj_request *req)
{
    struct reclaiming *reclaiming = RJ_STATE(req, struct reclaiming);
    const struct rj_object *topic = rj_catalog_get(at->catalog, reclaiming->topic_id);
    if (topic == NULL) {
        reclaiming->deleted = true;
        rj_beacon_flash(&at->plant->beacons, rj_beacon_of(reclaiming->topic_id),
                        at->plant->dispatcher_bells);
        req->step = release_queue;
        return rj_move(req, rj_owner_of(at, rj_queue_key(reclaiming->topic_id, 0)));
    }
    if (rj_shard_undefine(at->shard, RJ_TOPIC, topic->is.name) == RJ_ERR_WAIT) {
        return RJ_RETRY;
    }
    atomic_store(meter_of(topic, SENT_TO), at->now.mono_ns);
    return RJ_DONE;
}

static enum rj_verdict count_unread(struct rj_station *at, struct rj_request *req)
{
    struct reclaiming *reclaiming = RJ_STATE(req, struct reclaiming);
    const struct rj_object *topic = rj_catalog_get(at->catalog, reclaiming->topic_id);
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, RJ_STOMP_QUEUE_GROUP);
    const struct rj_queue *queue =
        rj_shard_find_queue(at->shard, rj_queue_key(reclaiming->topic_id, 0));
    if (topic == NULL) {
        return RJ_DONE;
    }
    if (queue != NULL && topic->is.topic.keeps_unread) {
        const struct rj_group_progress *progress =
            group != NULL ? rj_queue_progress(queue, group->id) : NULL;
        const struct rj_leases *leases = progress != NULL ? progress->leases : NULL;
        uint64_t next = leases != NULL ? leases->cursor : progress != NULL ? progress->offset : 0;
        reclaiming->unread = queue->next_offset -
                             rj_min(rj_max(next, queue->min_offset), queue->next_offset) +
                             (leases != NULL ? leases->open : 0);
    }
    /* A send from now on waits, and then makes the topic anew. */
    if ((reclaiming->unread > 0 && !reclaiming->is_overdue) ||
        !atomic_compare_exchange_strong(meter_of(topic, SENT_TO), &reclaiming->sent_ns, DOOMED)) {
        return RJ_DONE;
    }
    if (reclaiming->unread > 0) {
        rj_report(RJ_INFO, "reclaiming \"%.*s\", whose session has gone, with %llu unread messages",
                  RJ_SLICE_ARGS(topic->is.name), (unsigned long long)reclaiming->unread);
    }
    req->step = delete_topic;
    return rj_move(req, RJ_COORDINATOR);
}

static void on_home(struct rj_stomp_job *job)
{
    const struct reclaiming *reclaiming = RJ_STATE(&job->req, const struct reclaiming);
    job->role->reclaiming--;
    rj_counter_add(&job->role->reclaimed, reclaiming->deleted);
    rj_counter_add(&job->role->reclaimed_messages, reclaiming->deleted ? reclaiming->unread : 0);
    rj_stomp_job_destroy(job);
}

static void consider(struct rj_stomp_role *role, const struct rj_object *topic)
{
    struct rj_station *at = role->at;
    uint64_t now_ns = at->now.mono_ns;
    uint64_t subscribed_ns = atomic_load(meter_of(topic, SUBSCRIBED));
    uint64_t sent_ns = atomic_load(meter_of(topic, SENT_TO));
    if (subscribed_ns == 0) {
        atomic_store(meter_of(topic, SUBSCRIBED), now_ns);
        return;
    }
    /* A subscriber may have stayed for a round after its last stamp. */
    uint64_t left_ns = subscribed_ns + round_ns(at);
    bool is_overdue = now_ns >= left_ns + patience_ns(at);
    bool is_still = sent_ns != DOOMED && now_ns >= rj_max(left_ns, sent_ns) + EMPTY_PATIENCE_NS;
    struct rj_stomp_job *job = (is_overdue && sent_ns != DOOMED) || is_still
                                   ? rj_stomp_job_create(role, sizeof *job, on_home)
                                   : NULL;
    if (job != NULL) {
        *RJ_STATE(&job->req, struct reclaiming) =
            (struct reclaiming){topic->id, sent_ns, .is_overdue = is_overdue};
        role->reclaiming++;
        rj_stomp_job_send(job, rj_owner_of(at, rj_queue_key(topic->id, 0)), count_unread);
    }
}

void rj_stomp_note_subscriber(const struct rj_stomp_subscription *subscription)
{
    const struct rj_station *at = subscription->session->role->at;
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, subscription->topic);
    if (topic != NULL && topic->is.topic.transient) {
        atomic_store(meter_of(topic, SUBSCRIBED), at->now.mono_ns);
    }
}

static bool is_in_round(const struct rj_stomp_role *role)
{
    return role->next_transient < role->transients.count && role->reclaiming < AT_ONCE &&
           !rj_station_is_stopping(role->at);
}

unsigned rj_stomp_tend_transients(struct rj_stomp_role *role)
{
    uint64_t now_ns = role->at->now.mono_ns;
    if (now_ns >= role->reclaim_at_ns) {
        role->reclaim_at_ns = now_ns + round_ns(role->at);
        role->next_transient =
            role->next_transient < role->transients.count ? role->next_transient : 0;
        for (struct rj_map_node *node = role->wishes.first; node != NULL;
             node = rj_map_next(node)) {
            rj_stomp_note_subscriber(LIST_FIRST(&((struct rj_stomp_wish *)node)->subscriptions));
        }
    }
    unsigned work = 0;
    for (; work < BURST && is_in_round(role); work++) {
        uint64_t *id = &role->transients.items[role->next_transient];
        const struct rj_object *topic = rj_catalog_get(role->at->catalog, *id);
        /* One that an operator has changed is no longer a session's. */
        if (topic != NULL && topic->is.topic.transient && rj_topic_queue_count(topic) == 1) {
            consider(role, topic);
            role->next_transient++;
        } else {
            *id = role->transients.items[--role->transients.count];
        }
    }
    return work;
}

uint64_t rj_stomp_transients_deadline_ns(const struct rj_stomp_role *role)
{
    if (is_in_round(role)) {
        return 0;
    }
    return role->transients.count > 0 || role->wishes.first != NULL ? role->reclaim_at_ns
                                                                    : RJ_NEVER;
}
