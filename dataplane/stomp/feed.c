/* Feeds at home: which taps they serve, and when they go out. */
#include "dataplane/stomp/feed.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "dataplane/access/guard.h"
#include "dataplane/core/objects.h"
#include "dataplane/stomp/table.h"

enum {
    BURST = 256
};

#define LEAST_BATCH_BYTES (4 * RJ_KIB)
#define MOST_BATCH_BYTES (128 * RJ_KIB)

static void on_home(struct rj_stomp_job *job);

void rj_stomp_selector_release(struct rj_stomp_selector *selector)
{
    if (selector != NULL && --selector->holders == 0) {
        rj_sql_destroy(selector->sql);
        free(selector);
    }
}

static void unlist(struct rj_stomp_feed *feed)
{
    if (feed->place == RJ_STOMP_LISTED) {
        LIST_REMOVE(feed, in_list);
    } else if (feed->place == RJ_STOMP_IN_LINE) {
        TAILQ_REMOVE(&feed->job.role->large, feed, in_line);
    }
    feed->place = RJ_STOMP_UNLISTED;
}

static void list(struct rj_stomp_feed *feed, struct rj_stomp_feeds *feeds)
{
    unlist(feed);
    feed->place = RJ_STOMP_LISTED;
    LIST_INSERT_HEAD(feeds, feed, in_list);
}

static void set_live(struct rj_stomp_feed *feed, bool is_live)
{
    struct rj_map *live = &feed->job.role->live_feeds;
    if (feed->is_live && !is_live) {
        rj_map_remove(live, &feed->node);
    }
    feed->is_live = is_live && (feed->is_live || rj_map_add(live, &feed->node) == RJ_OK);
}

/* It starts as due. */
static struct rj_stomp_feed *create(struct rj_stomp_subscription *subscription, uint64_t topic_id)
{
    struct rj_stomp_role *role = subscription->session->role;
    struct rj_stomp_feed *feed = rj_stomp_job_create(role, sizeof *feed, on_home);
    if (feed != NULL) {
        role->feed_count++;
        feed->node.key = feed->topic_id = topic_id;
        feed->group_id = subscription->group_id;
        feed->kind = subscription->kind;
        feed->start = subscription->start;
        if (feed->group_id != 0 && (feed->selector = subscription->selector) != NULL) {
            feed->selector->holders++;
        }
        list(feed, &role->due);
    }
    return feed;
}

static void destroy(struct rj_stomp_feed *feed)
{
    feed->job.role->feed_count--;
    rj_stomp_selector_release(feed->selector);
    free(feed->cursors);
    rj_stomp_job_destroy(&feed->job);
}

static void join(struct rj_stomp_tap *tap, struct rj_stomp_feed *feed)
{
    tap->feed = feed;
    feed->tap_count++;
    LIST_INSERT_HEAD(&feed->taps, tap, in_feed);
    if (feed->place == RJ_STOMP_LISTED) {
        list(feed, &feed->job.role->due);
    }
}

/* A feed goes with its last tap. While it is away or delivering, that happens at its homecoming. */
static void leave(struct rj_stomp_tap *tap)
{
    struct rj_stomp_feed *feed = tap->feed;
    struct rj_plant *plant = feed->job.role->at->plant;
    LIST_REMOVE(tap, in_feed);
    tap->subscription->redeliveries -= feed->again.count > 0;
    if (--feed->tap_count > 0) {
        return;
    }
    set_live(feed, false);
    if (feed->place != RJ_STOMP_UNLISTED) {
        unlist(feed);
        destroy(feed);
    } else if (feed->job.away) {
        atomic_store(&feed->cancelled, true);
        rj_beacon_flash(&plant->beacons, rj_beacon_of(feed->topic_id), plant->dispatcher_bells);
    }
}

static struct rj_stomp_feed *live_feed(const struct rj_stomp_role *role, uint64_t topic_id)
{
    struct rj_map_node *node = rj_map_find(&role->live_feeds, topic_id);
    return node != NULL ? RJ_CONTAINER_OF(node, struct rj_stomp_feed, node) : NULL;
}

/* Feeds that have lost their taps count until they are home. */
static struct rj_stomp_tap *create_tap(struct rj_stomp_subscription *subscription,
                                       struct rj_slice head, uint64_t topic_id,
                                       struct rj_stomp_feed *shared)
{
    struct rj_stomp_role *role = subscription->session->role;
    struct rj_stomp_tap *tap =
        rj_max(role->tap_count, role->feed_count) < role->at->plant->settings.max_subscribers
            ? calloc(1, sizeof *tap + head.len)
            : NULL;
    struct rj_stomp_feed *feed =
        tap == NULL || shared != NULL ? shared : create(subscription, topic_id);
    if (tap == NULL || feed == NULL) {
        free(tap);
        return NULL;
    }
    role->tap_count++;
    tap->subscription = subscription;
    tap->head_bytes = (uint32_t)head.len;
    (void)rj_slice_copy(tap->head, head);
    LIST_INSERT_HEAD(&subscription->taps, tap, in_subscription);
    join(tap, feed);
    return tap;
}

bool rj_stomp_tap(struct rj_stomp_subscription *subscription, const struct rj_object *topic,
                  struct rj_slice name)
{
    struct rj_stomp_session *session = subscription->session;
    uint8_t memory[2 * RJ_STOMP_NAME_BYTES];
    struct rj_builder destination = rj_builder_over(memory, sizeof memory);
    rj_stomp_put_destination(&destination, subscription->kind, name);
    struct rj_builder *head = rj_station_text(session->role->at);
    rj_builder_printf(head, "MESSAGE\nsubscription:%.*s\n", RJ_SLICE_ARGS(subscription->id));
    rj_stomp_put_header(head, "destination", rj_builder_slice(&destination), session->version);

    /* A live feed has brought nothing that was stored from this moment on. */
    bool from_now =
        subscription->group_id == 0 &&
        subscription->start.query.position == rj_store_committed(session->role->at->plant->store);
    struct rj_stomp_feed *shared = from_now ? live_feed(session->role, topic->id) : NULL;
    struct rj_stomp_tap *tap =
        head->failed ? NULL : create_tap(subscription, rj_builder_slice(head), topic->id, shared);
    if (tap != NULL && from_now) {
        set_live(tap->feed, true);
    }
    return tap != NULL;
}

static void free_tap(struct rj_stomp_tap *tap)
{
    tap->subscription->session->role->tap_count--;
    LIST_REMOVE(tap, in_subscription);
    free(tap->floors);
    free(tap);
}

void rj_stomp_tap_destroy(struct rj_stomp_tap *tap)
{
    leave(tap);
    free_tap(tap);
}

/* For a feed that is on no list, and so outlives its taps. */
static void drop_tap(struct rj_stomp_feed *feed, struct rj_stomp_tap *tap)
{
    leave(tap);
    RJ_ASSERT(LIST_FIRST(&feed->taps) != tap);
    free_tap(tap);
}

static void give_up_on(struct rj_stomp_session *session, const char *why)
{
    rj_stomp_tell(session, why);
    rj_peer_dismiss(session->peer);
}

void rj_stomp_redeliver(struct rj_stomp_subscription *subscription,
                        struct rj_stomp_delivery delivery, uint64_t delay_ms)
{
    uint64_t topic_id = rj_key_topic(delivery.queue_key);
    struct rj_stomp_tap *tap = LIST_FIRST(&subscription->taps);
    while (tap != NULL && tap->feed->topic_id != topic_id) {
        tap = LIST_NEXT(tap, in_subscription);
    }
    if (tap == NULL) {
        return;
    }
    if ((tap = create_tap(subscription, rj_slice_of(tap->head, tap->head_bytes), topic_id, NULL)) ==
        NULL) {
        give_up_on(subscription->session, "too many messages await their redelivery");
        return;
    }
    subscription->redeliveries++;
    tap->feed->again = delivery;
    tap->feed->delay_ms = delay_ms;
}

void rj_stomp_unblock(struct rj_stomp_session *session)
{
    while (!LIST_EMPTY(&session->blocked)) {
        list(LIST_FIRST(&session->blocked), &session->role->due);
    }
}

/* --- Going out --- */

static bool add_cursors(struct rj_stomp_feed *feed, uint32_t count)
{
    if (count <= feed->cursor_count) {
        return true;
    }
    struct rj_stomp_cursor *cursors = reallocarray(feed->cursors, count, sizeof *cursors);
    if (cursors == NULL) {
        return false;
    }
    for (feed->cursors = cursors; feed->cursor_count < count; feed->cursor_count++) {
        cursors[feed->cursor_count] = (struct rj_stomp_cursor){.offset = RJ_STOMP_UNKNOWN_OFFSET,
                                                               .launched = RJ_STOMP_UNKNOWN_OFFSET};
    }
    return true;
}

/* A subscription outlives its topic, and waits for another of that name. */
static void drop_taps(struct rj_stomp_feed *feed, const char *why)
{
    while (!LIST_EMPTY(&feed->taps)) {
        struct rj_stomp_tap *tap = LIST_FIRST(&feed->taps);
        if (why != NULL) {
            give_up_on(tap->subscription->session, why);
        }
        drop_tap(feed, tap);
    }
    destroy(feed);
}

/* The feed is on no list. */
static void launch(struct rj_stomp_feed *feed, bool is_large)
{
    struct rj_stomp_role *role = feed->job.role;
    struct rj_station *at = role->at;
    const struct rj_object *topic = rj_catalog_get(at->catalog, feed->topic_id);
    struct rj_stomp_tap *first = LIST_FIRST(&feed->taps);
    uint32_t room = feed->tap_count == 1 ? rj_stomp_room(first) : RJ_STOMP_MAX_BATCH;
    if (topic == NULL || rj_station_is_stopping(at)) {
        drop_taps(feed, NULL);
    } else if (feed->group_id != 0 && rj_catalog_get(at->catalog, feed->group_id) == NULL) {
        drop_taps(feed, "the subscription's group has been deleted");
    } else if (!add_cursors(feed, (uint32_t)rj_max(rj_topic_queue_count(topic), 1))) {
        drop_taps(feed, "the broker is out of memory");
    } else if (room == 0) {
        list(feed, &first->subscription->session->blocked);
    } else {
        bool has_begun = true;
        for (uint32_t i = 0; i < feed->cursor_count; i++) {
            feed->cursors[i].launched = feed->cursors[i].offset;
            has_begun &= feed->cursors[i].offset != RJ_STOMP_UNKNOWN_OFFSET;
        }
        if (has_begun && feed->group_id == 0) {
            feed->start = (struct rj_stomp_start){0}; /* Any further queue is new. */
        }
        feed->copies = role->copies;
        role->copies = (struct rj_stomp_copies){0};
        /* A batch for each subscriber takes a quarter of the role's memory at most. */
        uint64_t share = at->plant->settings.io_pool_bytes / 4 / role->tap_count;
        feed->max_bytes = rj_min(rj_max(share, LEAST_BATCH_BYTES), MOST_BATCH_BYTES);
        feed->max_count =
            is_large || feed->again.count > 0 ? 1 : (uint32_t)rj_min(room, RJ_STOMP_MAX_BATCH);
        feed->count = 0;
        feed->moved = feed->needs_room = feed->at_end = false;
        role->large_is_away |= feed->is_large = is_large;
        rj_stomp_job_send(&feed->job,
                          rj_owner_of(at, feed->again.count > 0 ? feed->again.queue_key
                                                                : rj_queue_key(feed->topic_id, 0)),
                          rj_stomp_gather);
    }
}

static bool large_is_due(const struct rj_stomp_role *role)
{
    return !TAILQ_EMPTY(&role->large) && !role->large_is_away && rj_stomp_memory_is_left(role);
}

bool rj_stomp_feeds_are_due(const struct rj_stomp_role *role)
{
    return !LIST_EMPTY(&role->due) || large_is_due(role);
}

unsigned rj_stomp_tend_feeds(struct rj_stomp_role *role)
{
    unsigned work = 0;
    for (; work < BURST && rj_stomp_feeds_are_due(role); work++) {
        bool is_large = large_is_due(role);
        struct rj_stomp_feed *feed = is_large ? TAILQ_FIRST(&role->large) : LIST_FIRST(&role->due);
        unlist(feed);
        launch(feed, is_large);
    }
    return work;
}

/* --- Coming home --- */

/* Moves the cursors back to the first message of each queue in `rest`. */
static void rewind_to(struct rj_stomp_feed *feed, struct rj_slice rest)
{
    for (const struct rj_stomp_parcel *parcel; (parcel = rj_stomp_take_parcel(&rest)) != NULL;) {
        uint64_t *offset = &feed->cursors[rj_key_number(parcel->delivery.queue_key)].offset;
        *offset = rj_min(*offset, parcel->delivery.offset);
    }
}

static void fall_behind(struct rj_stomp_tap *tap, struct rj_slice rest)
{
    struct rj_stomp_feed *shared = tap->feed;
    struct rj_stomp_feed *own = create(tap->subscription, shared->topic_id);
    if (own == NULL) {
        give_up_on(tap->subscription->session, "the broker is out of memory");
        return;
    }
    own->start = shared->start;
    leave(tap);
    join(tap, own);
    if (add_cursors(own, shared->cursor_count)) {
        memcpy(own->cursors, shared->cursors, own->cursor_count * sizeof *own->cursors);
        rewind_to(own, rest);
    } else {
        give_up_on(tap->subscription->session, "the broker is out of memory");
    }
    rj_counter_add(&own->job.role->fell_behind, 1);
}

/* The tap changes over once the live feed has yet to bring all that it lacks. */
static void catch_up(struct rj_stomp_feed *own)
{
    struct rj_stomp_tap *tap = LIST_FIRST(&own->taps);
    struct rj_stomp_feed *shared = live_feed(own->job.role, own->topic_id);
    if (shared == NULL) {
        set_live(own, own->at_end);
        return;
    }
    RJ_ASSERT(own->cursor_count > 0); /* It has been launched. */
    bool is_level = shared->cursor_count == own->cursor_count;
    for (uint32_t i = 0; is_level && i < own->cursor_count; i++) {
        is_level = own->cursors[i].offset != RJ_STOMP_UNKNOWN_OFFSET &&
                   own->cursors[i].offset >=
                       (shared->job.away ? shared->cursors[i].launched : shared->cursors[i].offset);
    }
    uint64_t *floors = is_level ? calloc(own->cursor_count, sizeof *floors) : NULL;
    if (floors == NULL) {
        return;
    }
    for (uint32_t i = 0; i < own->cursor_count; i++) {
        floors[i] = rj_max(own->cursors[i].offset, i < tap->floor_count ? tap->floors[i] : 0);
    }
    free(tap->floors);
    tap->floors = floors;
    tap->floor_count = own->cursor_count;
    leave(tap);
    join(tap, shared);
}

static bool is_still_allowed(const struct rj_stomp_tap *tap, const struct rj_object *topic)
{
    const struct rj_stomp_session *session = tap->subscription->session;
    return !rj_guard_is_on(session->role->at) || tap->subscription->kind == RJ_STOMP_REPLY ||
           rj_stomp_session_may_read(session, topic->is.name);
}

/* Returns what the feed's only tap has left of the batch. */
static struct rj_slice distribute(struct rj_stomp_feed *feed, struct rj_slice batch)
{
    const struct rj_object *topic = rj_catalog_get(feed->job.role->at->catalog, feed->topic_id);
    struct rj_slice left = batch;
    for (struct rj_stomp_tap *tap = LIST_FIRST(&feed->taps), *next; topic != NULL && tap != NULL;
         tap = next) {
        next = LIST_NEXT(tap, in_feed);
        if (!is_still_allowed(tap, topic)) {
            if (rj_peer_is_open(tap->subscription->session->peer)) {
                give_up_on(tap->subscription->session,
                           "the account may no longer read a destination");
            }
            drop_tap(feed, tap);
            continue;
        }
        struct rj_slice rest = rj_stomp_deliver(tap, batch);
        if (!feed->is_live || (feed->tap_count == 1 && left.len == batch.len)) {
            left = rest;
        } else if (rest.len > 0) {
            fall_behind(tap, rest);
        } else {
            left.len = 0;
        }
    }
    return left;
}

static void carry_on(struct rj_stomp_feed *feed)
{
    struct rj_stomp_role *role = feed->job.role;
    if (feed->tap_count == 0) {
        destroy(feed);
    } else if (feed->needs_room) {
        feed->place = RJ_STOMP_IN_LINE;
        TAILQ_INSERT_TAIL(&role->large, feed, in_line);
    } else {
        list(feed, &role->due);
    }
}

static void on_given_back(struct rj_stomp_job *job)
{
    rj_stomp_give_back_if_failed(&job->req, job->role);
    rj_block_release(job->req.scratch);
    job->req.scratch = NULL;
    job->on_home = on_home;
    carry_on(RJ_CONTAINER_OF(job, struct rj_stomp_feed, job));
}

static void on_home(struct rj_stomp_job *job)
{
    struct rj_stomp_feed *feed = RJ_CONTAINER_OF(job, struct rj_stomp_feed, job);
    struct rj_stomp_role *role = job->role;
    struct rj_slice batch = rj_block_bytes(job->req.reply);
    role->large_is_away &= !feed->is_large;
    struct rj_slice rest = batch.len > 0 ? distribute(feed, batch) : batch;
    struct rj_stomp_deeds deeds = {0};
    if (feed->group_id != 0) {
        deeds = rj_stomp_account_for(feed, LIST_FIRST(&feed->taps), batch, rest);
    } else if (feed->again.count > 0) {
        if (feed->tap_count > 0 && rest.len == 0 && !feed->needs_room) {
            rj_stomp_unblock(LIST_FIRST(&feed->taps)->subscription->session);
            drop_tap(feed, LIST_FIRST(&feed->taps));
        }
    } else if (rest.len > 0) {
        rewind_to(feed, rest);
        set_live(feed, false);
    } else if (!feed->is_live && feed->tap_count > 0) {
        catch_up(feed);
    }
    rj_request_drop_reply(&job->req);
    /* It fetches nothing new before the rest is back, or that would overtake the rest. */
    if (rest.len > 0 && feed->tap_count > 0 && rj_block_bytes(deeds.block).len > 0) {
        job->on_home = on_given_back;
        rj_stomp_send_settlements(job, &deeds);
    } else {
        rj_stomp_post_deeds(role, &deeds);
        carry_on(feed);
    }
}
