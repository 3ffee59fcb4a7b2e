/* Writes a batch's messages to a subscriber. */
#include "codec/base/number.h"
#include "codec/stomp/mapping.h"
#include "dataplane/stomp/deeds.h"
#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/table.h"

/* A subscriber with this much unread gets no further batch, and with any once memory is scarce. */
#define BACKLOG_BYTES (128 * RJ_KIB)
#define ACK_LINE_BYTES 48
/* A role notes this many deliveries for each subscription that it may have. */
#define NOTES_PER_SUBSCRIBER 32
#define ASSURED_PREFETCH 8

/* Once the role's notes are used up, a subscription keeps to what its array holds unchanged. */
static uint32_t prefetch_of(const struct rj_stomp_subscription *subscription)
{
    const struct rj_stomp_role *role = subscription->session->role;
    uint64_t most = (uint64_t)role->at->plant->settings.max_subscribers * NOTES_PER_SUBSCRIBER;
    uint64_t held = rj_max(subscription->unacked.capacity / 2, ASSURED_PREFETCH);
    return role->unacked_capacity < most ? subscription->prefetch
                                         : (uint32_t)rj_min(subscription->prefetch, held);
}

uint32_t rj_stomp_room(const struct rj_stomp_tap *tap)
{
    const struct rj_stomp_subscription *subscription = tap->subscription;
    const struct rj_stomp_session *session = subscription->session;
    size_t backlog = rj_peer_backlog_bytes(session->peer);
    if (!rj_peer_is_open(session->peer) ||
        (backlog > 0 && (backlog >= BACKLOG_BYTES || rj_stomp_memory_is_scarce(session->role)))) {
        return 0;
    }
    if (subscription->ack_mode == RJ_STOMP_AUTO) {
        return UINT32_MAX;
    }
    /* A message that is to come again keeps its place. */
    uint64_t prefetch = prefetch_of(subscription);
    uint64_t taken = (uint64_t)subscription->unacked.open +
                     (tap->feed->again.count > 0 ? 0 : subscription->redeliveries);
    return (uint32_t)(prefetch - rj_min(taken, prefetch));
}

static struct rj_slice properties_of(const struct rj_stomp_parcel *parcel)
{
    return rj_slice_of(parcel + 1, parcel->properties_bytes);
}

static struct rj_slice lines_of(const struct rj_stomp_parcel *parcel)
{
    return rj_slice_of((const uint8_t *)(parcel + 1) + parcel->properties_bytes,
                       parcel->lines_bytes);
}

static struct rj_slice body_of(const struct rj_stomp_parcel *parcel)
{
    return rj_slice_of(lines_of(parcel).data + parcel->lines_bytes, parcel->body_bytes);
}

static bool wants(const struct rj_stomp_tap *tap, const struct rj_stomp_parcel *parcel)
{
    const struct rj_stomp_subscription *subscription = tap->subscription;
    const struct rj_stomp_delivery *delivery = &parcel->delivery;
    if (subscription->group_id != 0) {
        return !parcel->is_dead;
    }
    uint32_t number = rj_key_number(delivery->queue_key);
    return delivery->position >= subscription->start.query.position &&
           (number >= tap->floor_count || delivery->offset >= tap->floors[number]) &&
           (subscription->selector == NULL ||
            rj_sql_matches(subscription->selector->sql, properties_of(parcel)));
}

/* False when the subscriber did not get it. */
static bool write_message(struct rj_stomp_tap *tap, const struct rj_stomp_parcel *parcel)
{
    struct rj_stomp_subscription *subscription = tap->subscription;
    struct rj_stomp_session *session = subscription->session;
    struct rj_slice lines = lines_of(parcel);
    uint8_t memory[ACK_LINE_BYTES];
    struct rj_builder ack = rj_builder_over(memory, sizeof memory);
    if (RJ_UNLIKELY(parcel->has_escapes && session->version != RJ_STOMP_1_2)) {
        struct rj_builder *older = rj_station_text(session->role->at);
        rj_stomp_put_lines(older, lines, session->version);
        if (older->failed) {
            return false;
        }
        lines = rj_builder_slice(older);
    }
    if (subscription->ack_mode != RJ_STOMP_AUTO) {
        if (!rj_stomp_unacked_add(&subscription->unacked, parcel->delivery,
                                  &session->role->unacked_capacity)) {
            return false;
        }
        rj_builder_put(&ack, RJ_LITERAL("ack:"));
        rj_builder_decimal(&ack, (int64_t)parcel->delivery.position);
        rj_builder_u8(&ack, '-');
        rj_builder_decimal(&ack, subscription->serial);
        rj_builder_u8(&ack, '\n');
    }
    uint8_t *to =
        rj_peer_write(session->peer, tap->head_bytes + ack.len + lines.len + parcel->body_bytes);
    if (RJ_UNLIKELY(to == NULL)) {
        if (ack.len > 0) {
            (void)rj_stomp_unacked_take(&subscription->unacked, parcel->delivery.position);
        }
        return false;
    }
    to = rj_slice_copy(rj_slice_copy(to, rj_slice_of(tap->head, tap->head_bytes)),
                       rj_builder_slice(&ack));
    (void)rj_slice_copy(rj_slice_copy(to, lines), body_of(parcel));
    return true;
}

struct rj_slice rj_stomp_deliver(struct rj_stomp_tap *tap, struct rj_slice batch)
{
    struct rj_stomp_role *role = tap->feed->job.role;
    bool has_memory =
        !tap->feed->is_large || rj_stomp_memory_is_left(role) || tap->feed->tap_count == 1;
    uint32_t room = has_memory ? rj_stomp_room(tap) : 0;
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (struct rj_slice rest = batch; rest.len > 0; batch = rest) {
        const struct rj_stomp_parcel *parcel = rj_stomp_take_parcel(&rest);
        if (wants(tap, parcel)) {
            if (count == room || !write_message(tap, parcel)) {
                break;
            }
            count++;
            bytes += parcel->properties_bytes + parcel->body_bytes;
        }
    }
    rj_counter_add(&role->delivered, count);
    if (tap->feed->group_id == 0) {
        role->copies.count += count;
        role->copies.bytes += bytes;
    }
    return batch;
}

/* False if the topic can have no dead letters. */
static bool bury(struct rj_stomp_feed *feed, const struct rj_stomp_parcel *parcel,
                 struct rj_stomp_deeds *deeds)
{
    struct rj_station *at = feed->job.role->at;
    const struct rj_object *topic = rj_catalog_get(at->catalog, feed->topic_id);
    struct rj_slice stored = rj_slice_of(body_of(parcel).data, parcel->body_bytes - 1);
    struct rj_record record;
    struct rj_slice suffix = RJ_LITERAL(RJ_STOMP_DEAD_SUFFIX);
    if (topic == NULL || topic->is.name.len + suffix.len > RJ_TOPIC_NAME_MAX_BYTES ||
        rj_record_decode(&stored, &record, NULL) != RJ_OK) {
        return false;
    }
    uint8_t name[RJ_TOPIC_NAME_MAX_BYTES];
    uint8_t memory[RJ_STOMP_NAME_BYTES];
    struct rj_builder origin = rj_builder_over(memory, sizeof memory);
    rj_stomp_put_destination(&origin, feed->kind, rj_stomp_name_from_topic(topic->is.name, name));
    struct rj_builder *properties = rj_station_text(at);
    rj_stomp_put_dead_properties(properties, record.properties, rj_builder_slice(&origin));
    (void)rj_slice_copy(rj_slice_copy(name, topic->is.name), suffix);
    record.topic = rj_slice_of(name, topic->is.name.len + suffix.len);
    record.properties = rj_builder_slice(properties);
    if (properties->failed || properties->len > RJ_PROPERTIES_MAX_BYTES) {
        return false;
    }
    rj_stomp_add_message(deeds, &record,
                         RJ_STOMP_KEEPS_UNREAD | RJ_STOMP_BY_BROKER |
                             (topic->is.topic.transient ? RJ_STOMP_TRANSIENT : 0U),
                         0);
    return deeds->err == RJ_OK;
}

struct rj_stomp_deeds rj_stomp_account_for(struct rj_stomp_feed *feed,
                                           const struct rj_stomp_tap *tap, struct rj_slice batch,
                                           struct rj_slice rest)
{
    struct rj_stomp_role *role = feed->job.role;
    struct rj_stomp_deeds deeds = {.pool = role->at->pool};
    for (const struct rj_stomp_parcel *parcel; (parcel = rj_stomp_take_parcel(&batch)) != NULL;) {
        const struct rj_stomp_delivery *delivery = &parcel->delivery;
        struct rj_lease_terms terms = {.deliveries = delivery->count - 1};
        if (parcel->is_dead) {
            struct rj_stomp_deeds burial = {.pool = role->at->pool};
            terms.due_ms = bury(feed, parcel, &burial) ? RJ_NEVER : RJ_STOMP_LONGEST_BACKOFF_MS;
            burial.err = RJ_OK;
            rj_stomp_add_settlement(&burial, feed->group_id, delivery->queue_key, delivery->offset,
                                    terms);
            rj_stomp_post_deeds(role, &burial);
        } else if (batch.len < rest.len || tap->subscription->ack_mode == RJ_STOMP_AUTO) {
            rj_stomp_add_settlement(&deeds, feed->group_id, delivery->queue_key, delivery->offset,
                                    batch.len < rest.len ? terms : RJ_LEASE_CLOSED);
        }
    }
    return deeds;
}
