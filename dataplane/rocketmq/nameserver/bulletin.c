#include "dataplane/rocketmq/nameserver/bulletin.h"

#include <stdlib.h>

#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"

#define FIRST_READER (RJ_MAX_CORES + RJ_MAX_CORES) /* After the cores and the slow lane. */

static_assert(FIRST_READER + RJ_MAX_NAMESERVERS <= RJ_MAX_RCU_READERS, "subscribers read too");

static struct rj_subscriber *subscriber_of(struct rj_topic_source *source)
{
    return RJ_CONTAINER_OF(source, struct rj_subscriber, source);
}

static uint64_t count_changes(struct rj_topic_source *source)
{
    return atomic_load(&subscriber_of(source)->bulletin->change_count);
}

static struct rj_slice take_question(struct rj_topic_source *source)
{
    struct rj_subscriber *subscriber = subscriber_of(source);
    struct rj_inquiry *taken = rj_inquiries_take(&subscriber->bulletin->inquiries);
    subscriber->inquiry = taken;
    return taken != NULL ? rj_slice_of(taken->topic, taken->topic_bytes) : RJ_LITERAL("");
}

static void give_answer(struct rj_topic_source *source, struct rj_slice route)
{
    rj_inquiry_answer(subscriber_of(source)->inquiry, route);
}

static void add(struct rj_enrolment *to, const struct rj_definition *topic)
{
    rj_enrolment_add(to,
                     &(struct rj_registered_topic){topic->name, rj_topic_shape_of(&topic->topic)});
}

/* False, with none listed, when they are no longer all on the bulletin. */
static bool list_changed(struct rj_bulletin *bulletin, uint64_t since, struct rj_enrolment *to)
{
    uint64_t ids[RJ_BULLETIN_CHANGES];
    size_t count = 0;
    for (uint64_t change = since, end = atomic_load(&bulletin->change_count);
         change < end && count < RJ_BULLETIN_CHANGES; change++) {
        ids[count++] = atomic_load(&bulletin->topic_ids[change % RJ_BULLETIN_CHANGES]);
    }
    if (since == RJ_NEVER || atomic_load(&bulletin->change_count) - since >= RJ_BULLETIN_CHANGES) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (ids[first] != ids[i]) {
            first++;
        }
        const struct rj_object *topic = rj_catalog_get(bulletin->catalog, ids[i]);
        if (topic != NULL && first == i) {
            add(to, &topic->is);
        }
    }
    return true;
}

static void list_topics(struct rj_topic_source *source, uint64_t since, struct rj_enrolment *to)
{
    struct rj_subscriber *subscriber = subscriber_of(source);
    struct rj_bulletin *bulletin = subscriber->bulletin;
    unsigned reader = FIRST_READER + (unsigned)(subscriber - bulletin->subscribers);
    rj_rcu_online(bulletin->catalog->rcu, reader);
    if (!list_changed(bulletin, since, to)) {
        struct rj_topic_walk walk = {0};
        struct rj_definition topic;
        while (rj_topic_next(bulletin->catalog, bulletin->broker, &walk, &topic)) {
            add(to, &topic);
        }
    }
    rj_rcu_offline(bulletin->catalog->rcu, reader);
}

enum rj_err rj_bulletin_init(struct rj_bulletin *bulletin, const struct rj_catalog *catalog,
                             const struct rj_dataplane_settings *settings)
{
    const struct rj_object *newest = rj_catalog_older(catalog, NULL);
    bulletin->catalog = catalog;
    bulletin->broker = &settings->broker;
    bulletin->run =
        1 + (int64_t)(rj_directory_hash(&catalog->by_id, RJ_LITERAL("run")) % INT32_MAX);
    bulletin->seen_position = newest != NULL ? newest->logged_at : 0;
    size_t bytes = settings->nameserver_count * sizeof *bulletin->subscribers;
    if (bytes > 0 && (bulletin->subscribers = aligned_alloc(RJ_CACHE_LINE_BYTES, bytes)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    for (; bulletin->subscriber_count < settings->nameserver_count; bulletin->subscriber_count++) {
        struct rj_subscriber *subscriber = &bulletin->subscribers[bulletin->subscriber_count];
        *subscriber = (struct rj_subscriber){
            .source = {count_changes, list_topics, take_question, give_answer},
            .announced = RJ_NEVER,
            .bulletin = bulletin};
        enum rj_err err = rj_doorbell_init(&subscriber->bell);
        if (err != RJ_OK) {
            return err;
        }
    }
    return RJ_OK;
}

void rj_bulletin_fini(struct rj_bulletin *bulletin)
{
    for (unsigned i = 0; i < bulletin->subscriber_count; i++) {
        rj_doorbell_fini(&bulletin->subscribers[i].bell);
    }
    free(bulletin->subscribers);
    rj_inquiries_fini(&bulletin->inquiries);
}

bool rj_bulletin_is_heard(const struct rj_bulletin *bulletin)
{
    bool heard = false;
    for (unsigned i = 0; i < bulletin->subscriber_count; i++) {
        heard |= atomic_load(&bulletin->subscribers[i].announced) != RJ_NEVER;
    }
    return heard;
}

void rj_bulletin_ring(struct rj_bulletin *bulletin)
{
    for (unsigned i = 0; i < bulletin->subscriber_count; i++) {
        rj_doorbell_ring(&bulletin->subscribers[i].bell);
    }
}

void rj_bulletin_post(struct rj_bulletin *bulletin)
{
    if (bulletin->subscriber_count == 0) {
        return;
    }
    uint64_t seen = bulletin->seen_position;
    uint64_t count = atomic_load(&bulletin->change_count);
    uint64_t count_before = count;
    for (const struct rj_object *object = NULL;
         (object = rj_catalog_older(bulletin->catalog, object)) != NULL &&
         object->logged_at > seen;) {
        bulletin->seen_position = rj_max(bulletin->seen_position, object->logged_at);
        if (object->is.kind == RJ_TOPIC && !object->unchanged) {
            atomic_store(&bulletin->topic_ids[count % RJ_BULLETIN_CHANGES], object->id);
            atomic_store(&bulletin->change_count, ++count);
        }
    }
    if (count > count_before) {
        rj_bulletin_ring(bulletin);
    }
}

static bool may_wait(const struct rj_station *at, const struct rj_request *req)
{
    return at->now.mono_ns < req->wait.deadline_ns && rj_request_may_park(at, req);
}

static enum rj_verdict await_name_servers(struct rj_station *at, struct rj_request *req)
{
    const struct rj_bulletin *bulletin = &rj_rocketmq_of(at)->bulletin;
    for (unsigned i = 0; i < bulletin->subscriber_count && may_wait(at, req); i++) {
        if (atomic_load(&bulletin->subscribers[i].announced) < req->detour.mark) {
            return RJ_RETRY;
        }
    }
    req->step = req->detour.resume;
    return req->step(at, req);
}

static enum rj_verdict await_commit(struct rj_station *at, struct rj_request *req)
{
    if (rj_catalog_is_pending(at->catalog, req->detour.mark)) {
        /* Its own step finds that the change is stranded, and says so. */
        return rj_shard_prospect(at->shard) == RJ_ERR_WAIT
                   ? RJ_RETRY
                   : rj_then(req, RJ_YIELD, req->detour.resume);
    }
    struct rj_bulletin *bulletin = &rj_rocketmq_of(at)->bulletin;
    rj_bulletin_post(bulletin);
    req->detour.mark = atomic_load(&bulletin->change_count);
    req->wait.deadline_ns = at->now.mono_ns + RJ_BULLETIN_PATIENCE_NS;
    req->step = await_name_servers;
    return await_name_servers(at, req);
}

void rj_bulletin_detain(struct rj_station *at, struct rj_request *req, struct rj_slice topic)
{
    if (rj_rocketmq_of(at)->bulletin.subscriber_count > 0 && req->step != await_commit) {
        req->detour.resume = req->step;
        req->detour.mark = rj_directory_hash(&at->catalog->by_name[RJ_TOPIC], topic);
        req->step = await_commit;
    }
}
