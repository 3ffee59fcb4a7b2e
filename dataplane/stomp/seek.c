/* Finds the topics that subscriptions name, among those that exist and those that are created.
 * Subscribing creates no topic, so a session that is sent nothing leaves nothing behind. */
#include <stdlib.h>

#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/journal.h"
#include "dataplane/stomp/table.h"

enum {
    BURST = 256,
    SWEEP_STEPS = 512
};

static uint64_t hash_of(const struct rj_stomp_role *role, struct rj_slice topic)
{
    return rj_directory_hash(&role->at->catalog->by_name[RJ_TOPIC], topic);
}

bool rj_stomp_session_may_read(const struct rj_stomp_session *session, struct rj_slice topic)
{
    const struct rj_station *at = session->role->at;
    struct rj_caller caller = {atomic_load(&session->peer->login), &session->peer->remote,
                               "STOMP_SUBSCRIBE", at->now.mono_ns};
    return rj_access_allows(at->plant->access, &caller, RJ_ON_TOPIC, topic, RJ_MAY_SUB);
}

/* Users' hooks are asked as if the session had subscribed to the topic by name. */
static bool hooks_allow(const struct rj_stomp_session *session, struct rj_slice name)
{
    struct rj_station *at = session->role->at;
    if (at->plant->hooks.users_count == 0) {
        return true;
    }
    uint8_t memory[2 * RJ_STOMP_NAME_BYTES];
    struct rj_builder frame = rj_builder_over(memory, sizeof memory);
    rj_builder_put(&frame, RJ_LITERAL("SUBSCRIBE\ndestination:/topic/"));
    rj_stomp_escape(&frame, name, RJ_STOMP_1_2);
    rj_builder_put(&frame, RJ_LITERAL("\n\n\0"));
    struct rj_request req = {
        .peer = session->peer,
        .row = rj_stomp_row(RJ_STOMP_SUBSCRIBE),
        .frame = memory,
        .frame_bytes = (uint32_t)frame.len,
        .own = true,
        .login = atomic_load(&session->peer->login),
    };
    rj_stomp_decode(rj_builder_slice(&frame), RJ_STOMP_1_2, &req.stomp);
    /* A hook must see the topic's own name, which a NUL or a wildcard in it would prevent. */
    struct rj_stomp_target target;
    return memchr(name.data, '\0', name.len) == NULL &&
           rj_stomp_target_of(&req, session->role->stomp, RJ_STOMP_DESTINATION, &target) == NULL &&
           target.topic.len > 0 && rj_hooks_ask_users(&at->plant->hooks, at, &req);
}

/* Spares most topics the decoding of their names. */
static bool begins_alike(struct rj_slice pattern, struct rj_slice topic)
{
    for (size_t i = 0; i < pattern.len && rj_name_byte_is_plain(pattern.data[i]); i++) {
        if (i == topic.len || topic.data[i] != pattern.data[i]) {
            return false;
        }
    }
    return true;
}

/* False at a limit. */
static bool consider(struct rj_stomp_subscription *subscription, const struct rj_object *topic)
{
    if (!subscription->is_pattern) {
        return !rj_slice_equal(subscription->topic, topic->is.name) ||
               rj_stomp_tap(subscription, topic, subscription->name);
    }
    if (topic->is.topic.transient || !begins_alike(subscription->name, topic->is.name)) {
        return true;
    }
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_slice name = rj_stomp_name_from_topic(topic->is.name, memory);
    bool wanted = name.len > 0 && rj_stomp_pattern_matches(subscription->name, name) &&
                  !rj_topic_is_reserved(topic->is.name) &&
                  rj_stomp_session_may_read(subscription->session, topic->is.name) &&
                  hooks_allow(subscription->session, name);
    return !wanted || rj_stomp_tap(subscription, topic, name);
}

struct sweeping {
    struct rj_stomp_subscription *subscription;
    bool fits;
};

static void meet(void *context, struct rj_listing *listing)
{
    struct sweeping *sweeping = context;
    const struct rj_object *topic = RJ_CONTAINER_OF(listing, struct rj_object, by_name);
    if (sweeping->fits && topic->id <= sweeping->subscription->sweeps_to_id) {
        sweeping->fits = consider(sweeping->subscription, topic);
    }
}

static void end_sweep(struct rj_stomp_subscription *subscription)
{
    if (subscription->sweeps_to_id != 0) {
        subscription->sweeps_to_id = 0;
        TAILQ_REMOVE(&subscription->session->role->sweepers, subscription, among_sweepers);
    }
}

/* A tap that is made late misses nothing, since it reads from the subscription's start. */
unsigned rj_stomp_sweep_topics(struct rj_stomp_role *role)
{
    struct rj_stomp_subscription *subscription = TAILQ_FIRST(&role->sweepers);
    if (RJ_LIKELY(subscription == NULL)) {
        return 0;
    }
    struct sweeping sweeping = {subscription, true};
    for (unsigned i = 0; i < SWEEP_STEPS && !subscription->sweep.over; i++) {
        rj_directory_sweep(&role->at->catalog->by_name[RJ_TOPIC], &subscription->sweep, meet,
                           &sweeping);
    }
    if (!sweeping.fits) {
        rj_stomp_tell(subscription->session, "memory.budget has no room for more subscriptions");
        rj_stomp_subscription_destroy(subscription);
    } else if (subscription->sweep.over) {
        end_sweep(subscription);
    }
    return 1;
}

/* Topics past `seen_id` are left for rj_stomp_greet_topics, so that none is tapped twice. */
bool rj_stomp_seek(struct rj_stomp_subscription *subscription)
{
    struct rj_stomp_role *role = subscription->session->role;
    if (!subscription->is_pattern &&
        (subscription->wish = rj_map_obtain(&role->wishes, hash_of(role, subscription->topic),
                                            sizeof *subscription->wish)) == NULL) {
        return false;
    }
    subscription->seeks = true;
    if (!subscription->is_pattern) {
        LIST_INSERT_HEAD(&subscription->wish->subscriptions, subscription, among_seekers);
        rj_stomp_note_subscriber(subscription);
        const struct rj_object *topic =
            rj_catalog_find(role->at->catalog, RJ_TOPIC, subscription->topic);
        return topic == NULL || topic->id > role->seen_id || consider(subscription, topic);
    }
    LIST_INSERT_HEAD(&role->patterns, subscription, among_seekers);
    subscription->sweeps_to_id = role->seen_id;
    if (subscription->sweeps_to_id != 0) {
        TAILQ_INSERT_TAIL(&role->sweepers, subscription, among_sweepers);
    }
    return true;
}

void rj_stomp_stop_seeking(struct rj_stomp_subscription *subscription)
{
    struct rj_stomp_wish *wish = subscription->wish;
    end_sweep(subscription);
    if (subscription->seeks) {
        LIST_REMOVE(subscription, among_seekers);
    }
    if (wish != NULL && LIST_EMPTY(&wish->subscriptions)) {
        rj_map_remove(&subscription->session->role->wishes, &wish->node);
        free(wish);
    }
}

static void offer(struct rj_stomp_subscriptions *seekers, const struct rj_object *topic)
{
    struct rj_stomp_subscription *each = NULL;
    LIST_FOREACH (each, seekers, among_seekers) {
        bool at_last = each->start.at_last;
        each->start.at_last = false; /* All that a new topic holds came after it subscribed. */
        if (!consider(each, topic)) {
            rj_stomp_tell(each->session, "the broker has too many subscriptions");
            rj_peer_dismiss(each->session->peer);
        }
        each->start.at_last = at_last;
    }
}

static void greet(struct rj_stomp_role *role, const struct rj_object *topic)
{
    struct rj_stomp_wish *wish =
        (struct rj_stomp_wish *)rj_map_find(&role->wishes, hash_of(role, topic->is.name));
    if (wish != NULL) {
        offer(&wish->subscriptions, topic);
    }
    offer(&role->patterns, topic);
    if (role->at->number == 0 && topic->is.topic.transient) {
        rj_stomp_watch_transient(role, topic);
    }
    if (role->at->number == 0 && rj_slice_equal(topic->is.name, RJ_STOMP_JOURNAL)) {
        rj_stomp_start_player(role);
    }
}

unsigned rj_stomp_greet_topics(struct rj_stomp_role *role)
{
    const struct rj_catalog *catalog = role->at->catalog;
    const struct rj_object *object = NULL;
    unsigned work = 0;
    if (RJ_UNLIKELY(!role->has_begun)) {
        role->has_begun = true;
        struct rj_directory_walk walk = {0};
        while (role->at->number == 0 &&
               (object = rj_catalog_next(catalog, RJ_TOPIC, &walk)) != NULL) {
            if (object->id <= role->seen_id) {
                greet(role, object);
            }
        }
    }
    /* Acquires the objects that rj_stomp_announce has released. */
    uint64_t newest_id = atomic_load_explicit(&role->stomp->newest_id, memory_order_acquire);
    for (; role->seen_id < newest_id && work < BURST; work++) {
        object = rj_catalog_get(catalog, ++role->seen_id);
        if (object != NULL && object->is.kind == RJ_TOPIC) {
            greet(role, object);
        }
    }
    return work;
}

/* Ids are given out in the order of the log, so all before a committed one are committed too. */
void rj_stomp_announce(struct rj_station *at)
{
    struct rj_stomp *stomp = at->plant->stomp;
    uint64_t known_id = atomic_load_explicit(&stomp->newest_id, memory_order_relaxed);
    if (RJ_LIKELY(known_id + 1 == at->catalog->next_id)) {
        return;
    }
    uint64_t newest_id = at->catalog->next_id - 1;
    while (at->catalog->pending_count > 0 && newest_id > known_id &&
           rj_catalog_get(at->catalog, newest_id) == NULL) {
        newest_id--;
    }
    if (newest_id > known_id) {
        atomic_store_explicit(&stomp->newest_id, newest_id, memory_order_release);
        for (unsigned i = 0; i < at->plant->io_count; i++) {
            rj_doorbell_ring(at->plant->io_bells[i]);
        }
    }
}
