#include "codec/rocketmq/assignment.h"

/* Whether the member, of two values, has the second. It has the first if it is absent. */
static bool read_choice(struct rj_json_document *doc, const char *name, struct rj_slice first,
                        struct rj_slice second)
{
    struct rj_slice value = rj_json_get_text(doc, doc->root, name);
    if (value.len > 0 && !rj_slice_equal(value, first) && !rj_slice_equal(value, second)) {
        rj_json_document_reject(doc, name);
    }
    return rj_slice_equal(value, second);
}

static struct rj_slice mode_name(enum rj_request_mode mode)
{
    return mode == RJ_MODE_POP ? RJ_LITERAL("POP") : RJ_LITERAL("PULL");
}

enum rj_err rj_mode_setting_decode(struct rj_json_document *doc, struct rj_slice body,
                                   struct rj_mode_setting *out)
{
    rj_json_document_init(doc, body);
    out->topic = rj_json_require_text(doc, doc->root, "topic");
    out->group = rj_json_require_text(doc, doc->root, "consumerGroup");
    out->mode = read_choice(doc, "mode", mode_name(RJ_MODE_PULL), mode_name(RJ_MODE_POP))
                    ? RJ_MODE_POP
                    : RJ_MODE_PULL;
    out->pop_shares = rj_json_get_i32(doc, doc->root, "popShareQueueNum");
    return doc->err;
}

enum rj_err rj_assignment_query_decode(struct rj_json_document *doc, struct rj_slice body,
                                       struct rj_assignment_query *out)
{
    rj_json_document_init(doc, body);
    out->topic = rj_json_require_text(doc, doc->root, "topic");
    out->group = rj_json_require_text(doc, doc->root, "consumerGroup");
    out->client_id = rj_json_get_text(doc, doc->root, "clientId");
    out->strategy = rj_json_get_text(doc, doc->root, "strategyName");
    out->broadcasting =
        read_choice(doc, "messageModel", RJ_LITERAL("CLUSTERING"), RJ_LITERAL("BROADCASTING"));
    return doc->err;
}

static void open_keyed(struct rj_json_writer *json, struct rj_slice key)
{
    rj_json_key(json, key);
    rj_json_open_object(json, NULL);
}

void rj_mode_settings_encode(struct rj_builder *out, const struct rj_mode_setting *settings,
                             size_t count)
{
    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_object(&json, "messageRequestModeMap");
    for (size_t i = 0; i < count; i++) {
        const struct rj_mode_setting *setting = &settings[i];
        if (i == 0 || !rj_slice_equal(settings[i - 1].topic, setting->topic)) {
            open_keyed(&json, setting->topic);
        }
        open_keyed(&json, setting->group);
        rj_json_text(&json, "consumerGroup", setting->group);
        rj_json_text(&json, "mode", mode_name(setting->mode));
        rj_json_number(&json, "popShareQueueNum", setting->pop_shares);
        rj_json_text(&json, "topic", setting->topic);
        rj_json_close_object(&json);
        if (i + 1 == count || !rj_slice_equal(settings[i + 1].topic, setting->topic)) {
            rj_json_close_object(&json);
        }
    }
    rj_json_close_object(&json);
    rj_json_close_object(&json);
}

struct division {
    struct rj_standing standing;
    size_t queue_count;
    size_t shares;
    bool deals; /* One queue each in turn, rather than a block each. */
};

static size_t owner_of(const struct division *division, size_t queue)
{
    size_t members = division->standing.count;
    if (division->deals) {
        return queue % members;
    }
    /* The first blocks are one longer. */
    size_t length = division->queue_count / members;
    size_t longer = division->queue_count % members;
    return queue < longer * (length + 1) ? queue / (length + 1) : (queue - longer) / length;
}

static bool is_assigned(const struct division *division, size_t queue)
{
    struct rj_standing standing = division->standing;
    if (standing.rank == standing.count) {
        return false;
    }
    if (division->shares > 0 && standing.count > division->queue_count) {
        return queue == standing.rank % division->queue_count;
    }
    return (owner_of(division, queue) + standing.count - standing.rank) % standing.count <=
           division->shares;
}

bool rj_standing_owns(struct rj_standing standing, size_t queue, size_t queue_count)
{
    return is_assigned(&(struct division){standing, .queue_count = queue_count}, queue);
}

static void put_queue(struct rj_json_writer *json, struct rj_slice topic, struct rj_slice broker,
                      int32_t queue_id, enum rj_request_mode mode)
{
    rj_json_open_object(json, NULL);
    rj_json_open_object(json, "messageQueue");
    rj_json_text(json, "brokerName", broker);
    rj_json_number(json, "queueId", queue_id);
    rj_json_text(json, "topic", topic);
    rj_json_close_object(json);
    rj_json_text(json, "mode", mode_name(mode));
    rj_json_close_object(json);
}

void rj_assignment_encode(struct rj_builder *out, const struct rj_assignment_query *query,
                          const struct rj_mode_setting *setting, struct rj_standing standing,
                          const struct rj_route_queues *brokers, size_t broker_count)
{
    bool pops = setting->mode == RJ_MODE_POP && !query->broadcasting;
    struct division division = {
        .standing = standing,
        .shares = pops && setting->pop_shares > 0 ? (size_t)setting->pop_shares : 0,
        .deals = rj_slice_equal(query->strategy, RJ_LITERAL("AVG_BY_CIRCLE")),
    };
    for (size_t i = 0; i < broker_count; i++) {
        division.queue_count += (size_t)brokers[i].read_count;
    }
    bool known = division.deals || rj_slice_equal(query->strategy, RJ_LITERAL("AVG"));
    if (division.queue_count == 0 || division.queue_count > RJ_MAX_ASSIGNED_QUEUES ||
        (!query->broadcasting && (!known || standing.count == 0))) {
        rj_builder_put(out, RJ_LITERAL("{}"));
        return;
    }
    bool pops_all = pops && (division.shares == 0 || division.shares + 1 >= standing.count);

    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_open_array(&json, "messageQueueAssignments");
    for (size_t i = 0, queue = 0; i < broker_count; i++) {
        for (int32_t id = 0; id < brokers[i].read_count; id++, queue++) {
            if (pops_all ? id == 0 : query->broadcasting || is_assigned(&division, queue)) {
                put_queue(&json, query->topic, brokers[i].broker_name, pops_all ? -1 : id,
                          setting->mode);
            }
        }
    }
    rj_json_close_array(&json);
    rj_json_close_object(&json);
}
