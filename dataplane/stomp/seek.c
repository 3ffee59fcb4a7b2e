/* Finds the topics that subscriptions name, among those that exist and those that are created.
 * Subscribing creates no topic, so a session that is sent nothing leaves nothing behind. */
#include <stdlib.h>

#include "dataplane/access/guard.h"
#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/journal.h"
#include "dataplane/stomp/table.h"

enum {
    BURST = 256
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

/* False at a limit. */
static bool consider(struct rj_stomp_subscription *subscription, const struct rj_object *topic)
{
    if (!subscription->is_pattern) {
        return !rj_slice_equal(subscription->topic, topic->is.name) ||
               rj_stomp_tap(subscription, topic, subscription->name);
    }
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_slice name = rj_stomp_name_from_topic(topic->is.name, memory);
    bool wanted = name.len > 0 && rj_stomp_pattern_matches(subscription->name, name) &&
                  !topic->is.topic.transient && !rj_topic_is_reserved(topic->is.name) &&
                  rj_stomp_session_may_read(subscription->session, topic->is.name);
    return !wanted || rj_stomp_tap(subscription, topic, name);
}

static struct rj_stomp_wish *wish_for(struct rj_stomp_role *role, struct rj_slice topic)
{
    uint64_t hash = hash_of(role, topic);
    struct rj_stomp_wish *wish = (struct rj_stomp_wish *)rj_map_find(&role->wishes, hash);
    if (wish == NULL && (wish = calloc(1, sizeof *wish)) != NULL) {
        wish->node.key = hash;
        if (rj_map_add(&role->wishes, &wish->node) != RJ_OK) {
            free(wish);
            return NULL;
        }
    }
    return wish;
}

/* Topics past `seen_id` are left for rj_stomp_greet_topics, so that none is tapped twice. */
bool rj_stomp_seek(struct rj_stomp_subscription *subscription)
{
    struct rj_stomp_role *role = subscription->session->role;
    const struct rj_catalog *catalog = role->at->catalog;
    const struct rj_object *topic = NULL;
    if (!subscription->is_pattern &&
        (subscription->wish = wish_for(role, subscription->topic)) == NULL) {
        return false;
    }
    subscription->seeks = true;
    if (!subscription->is_pattern) {
        LIST_INSERT_HEAD(&subscription->wish->subscriptions, subscription, among_seekers);
        rj_stomp_note_subscriber(subscription);
        topic = rj_catalog_find(catalog, RJ_TOPIC, subscription->topic);
        return topic == NULL || topic->id > role->seen_id || consider(subscription, topic);
    }
    LIST_INSERT_HEAD(&role->patterns, subscription, among_seekers);
    struct rj_directory_walk walk = {0};
    while ((topic = rj_catalog_next(catalog, RJ_TOPIC, &walk)) != NULL) {
        if (topic->id <= role->seen_id && !consider(subscription, topic)) {
            return false;
        }
    }
    return true;
}

void rj_stomp_stop_seeking(struct rj_stomp_subscription *subscription)
{
    struct rj_stomp_wish *wish = subscription->wish;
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
        if (!consider(each, topic)) {
            rj_stomp_tell(each->session, "the broker has too many subscriptions");
            rj_peer_dismiss(each->session->peer);
        }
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
