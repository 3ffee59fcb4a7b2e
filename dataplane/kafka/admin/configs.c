/* DescribeConfigs, AlterConfigs and IncrementalAlterConfigs. They start on the slow lane, where the
 * broker's configuration can be reached, and changes to topics go on to the coordinator. */
#include "dataplane/core/standing.h"
#include "dataplane/kafka/admin/broker_config.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"

#define MAX_REPLY_BYTES (32 * RJ_MIB)

enum {
    MAX_ASKED_KEYS = 1024
};

static bool refuse_type(struct rj_kafka_outcome *outcome)
{
    return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REQUEST,
                         "only topics and the broker have configs");
}

/* --- Describing --- */

static void put_if_asked(struct rj_kafka_writer *writer, struct rj_kafka_array keys,
                         const struct rj_kafka_config *config, bool with_synonyms)
{
    bool asked = keys.count <= 0;
    for (struct rj_kafka_string key; !asked && RJ_KAFKA_NEXT(&keys, string, &key);) {
        asked = rj_slice_equal(key.value, config->name);
    }
    if (!asked) {
        return;
    }
    RJ_KAFKA_PUT(writer, described_config, .name = config->name, .value = config->value,
                 .source = (int8_t)config->source, .synonyms.count = with_synonyms);
    if (with_synonyms) {
        RJ_KAFKA_PUT(writer, synonym, .name = config->name, .value = config->value,
                     .source = (int8_t)config->source);
    }
}

static struct rj_topic_settings settings_of(struct rj_kafka_topic topic)
{
    struct rj_kafka_holding other = rj_kafka_held_elsewhere(topic);
    return topic.object != NULL
               ? topic.object->is.topic
               : (struct rj_topic_settings){.retention_ms = other.retention_ms,
                                            .max_batch_bytes = other.max_batch_bytes};
}

static void put_resource(struct rj_station *at, struct rj_request *req,
                         struct rj_kafka_writer *writer, struct rj_kafka_asked_resource asked,
                         bool with_synonyms)
{
    struct rj_kafka_outcome outcome = {0};
    bool is_topic = false;
    struct rj_topic_settings settings = {0};
    struct rj_builder lines = rj_builder_growing();
    if (asked.keys.count > MAX_ASKED_KEYS) {
        (void)rj_kafka_fail(&outcome, RJ_KAFKA_INVALID_REQUEST, "it names over %d keys",
                            MAX_ASKED_KEYS);
    } else if (asked.type == RJ_KAFKA_TOPIC_RESOURCE) {
        struct rj_kafka_topic topic =
            rj_kafka_require_topic(at, req, asked.name, RJ_MAY_GET, &outcome);
        is_topic = topic.error == RJ_KAFKA_OK;
        settings = settings_of(topic);
    } else if (asked.type != RJ_KAFKA_BROKER_RESOURCE) {
        (void)refuse_type(&outcome);
    } else if (rj_kafka_require_broker(at, req, asked.name, RJ_MAY_GET, &outcome) &&
               asked.name.len > 0) {
        rj_kafka_list_broker_configs(at, &lines);
        writer->out->failed |= lines.failed;
    }
    req->failed |= outcome.error != RJ_KAFKA_OK;
    RJ_KAFKA_PUT(writer, described_resource, .error = outcome.error,
                 .message = rj_kafka_outcome_message(&outcome), .type = asked.type,
                 .name = asked.name, .configs.count = RJ_KAFKA_OPEN);
    struct rj_kafka_config config = {.source = RJ_KAFKA_FROM_BROKER};
    for (struct rj_slice rest = rj_builder_slice(&lines); rest.len > 0;) {
        config.value = rj_slice_cut(&rest, '\n');
        config.name = rj_slice_cut(&config.value, '=');
        /* Those with no dot are RocketMQ's names for the same keys. */
        if (memchr(config.name.data, '.', config.name.len) != NULL) {
            put_if_asked(writer, asked.keys, &config, with_synonyms);
        }
    }
    for (unsigned i = 0; is_topic && rj_kafka_topic_config(at, &settings, i, &config); i++) {
        put_if_asked(writer, asked.keys, &config, with_synonyms);
    }
    rj_kafka_close_array(writer);
    rj_builder_fini(&lines);
}

enum rj_verdict rj_kafka_process_describe_configs(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_describe_configs_request request;
    if (!RJ_KAFKA_REQUEST(req, describe_configs_request, &request) ||
        !rj_kafka_check_named(req, request.resources.count, 0)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, describe_configs_response, .resources.count = request.resources.count);
    for (struct rj_kafka_asked_resource asked;
         RJ_KAFKA_NEXT(&request.resources, asked_resource, &asked);) {
        put_resource(at, req, &writer, asked, request.with_synonyms);
        if (writer.out->len > MAX_REPLY_BYTES) {
            return rj_kafka_close(req, "the response would pass 32 MiB");
        }
    }
    return rj_kafka_reply_end(at, req, &writer);
}

/* --- Altering. Both requests are read as the incremental one, whose `amendments` are then really
 * settings unless it is that. --- */

static bool is_incremental(const struct rj_request *req)
{
    return req->kafka.key == RJ_KAFKA_INCREMENTAL_ALTER_CONFIGS;
}

static bool read_request(struct rj_request *req, struct rj_kafka_amend_configs_request *out)
{
    struct rj_kafka_alter_configs_request whole;
    if (is_incremental(req)) {
        return RJ_KAFKA_REQUEST(req, amend_configs_request, out);
    }
    if (!RJ_KAFKA_REQUEST(req, alter_configs_request, &whole)) {
        return false;
    }
    *out = (struct rj_kafka_amend_configs_request){whole.resources, whole.only_validates};
    return true;
}

static bool next_resource(const struct rj_request *req, struct rj_kafka_array *resources,
                          struct rj_kafka_amended_resource *out)
{
    struct rj_kafka_altered_resource whole;
    if (is_incremental(req)) {
        return RJ_KAFKA_NEXT(resources, amended_resource, out);
    }
    if (!RJ_KAFKA_NEXT(resources, altered_resource, &whole)) {
        return false;
    }
    *out = (struct rj_kafka_amended_resource){whole.type, whole.name, whole.settings};
    return true;
}

static bool next_amendment(const struct rj_request *req, struct rj_kafka_array *amendments,
                           struct rj_kafka_amendment *out)
{
    struct rj_kafka_setting setting;
    if (is_incremental(req)) {
        return RJ_KAFKA_NEXT(amendments, amendment, out);
    }
    if (!RJ_KAFKA_NEXT(amendments, setting, &setting)) {
        return false;
    }
    *out = (struct rj_kafka_amendment){setting.name, RJ_KAFKA_SET, setting.value};
    return true;
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_amend_configs_request request;
    if (!read_request(req, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, resource_results, .resources.count = request.resources.count);
    const struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_amended_resource one; next_resource(req, &request.resources, &one);
         outcome++) {
        req->failed |= outcome->error != RJ_KAFKA_OK;
        RJ_KAFKA_PUT(&writer, resource_result, .error = outcome->error,
                     .message = rj_kafka_outcome_message(outcome), .type = one.type,
                     .name = one.name);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

static bool plan_topic(struct rj_station *at, struct rj_request *req,
                       struct rj_kafka_amended_resource wish, struct rj_definition *topic,
                       struct rj_kafka_outcome *outcome)
{
    const struct rj_object *old =
        rj_kafka_require_whole_topic(at, req, wish.name, RJ_MAY_UPDATE, outcome);
    if (old == NULL) {
        return false;
    }
    *topic = old->is;
    if (!is_incremental(req)) {
        return rj_kafka_configure_topic(at, &topic->topic, wish.amendments, outcome);
    }
    bool sound = true;
    for (struct rj_kafka_amendment change;
         sound && next_amendment(req, &wish.amendments, &change);) {
        sound = rj_kafka_amend_topic(at, &topic->topic, change, outcome);
    }
    return sound;
}

static enum rj_verdict alter_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_amend_configs_request request;
    if (!read_request(req, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_pass pass = {0};
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_amended_resource wish; next_resource(req, &request.resources, &wish);
         outcome++) {
        struct rj_definition topic;
        if (rj_kafka_is_due(at, &pass, outcome) && plan_topic(at, req, wish, &topic, outcome)) {
            rj_kafka_define(at, &pass, outcome, &topic, request.only_validates);
        }
    }
    return rj_kafka_end_pass(at, req, &pass, answer);
}

static void alter_broker(struct rj_station *at, struct rj_request *req,
                         struct rj_kafka_amended_resource wish, bool only_validates,
                         struct rj_kafka_outcome *outcome)
{
    struct rj_builder lines = rj_builder_growing();
    bool sound = rj_kafka_require_broker(at, req, wish.name, RJ_MAY_UPDATE, outcome);
    for (struct rj_kafka_amendment change;
         sound && next_amendment(req, &wish.amendments, &change);) {
        sound = rj_kafka_draft_broker_change(change, &lines, outcome);
    }
    if (sound) {
        rj_kafka_change_broker(at, &lines, only_validates, outcome);
    }
    rj_builder_fini(&lines);
}

enum rj_verdict rj_kafka_process_alter_configs(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_amend_configs_request request;
    if (!read_request(req, &request) ||
        !rj_kafka_begin_outcomes(at, req, request.resources.count)) {
        return RJ_DONE;
    }
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_amended_resource wish; next_resource(req, &request.resources, &wish);
         outcome++) {
        if (wish.type == RJ_KAFKA_BROKER_RESOURCE) {
            alter_broker(at, req, wish, request.only_validates, outcome);
        } else if (wish.type != RJ_KAFKA_TOPIC_RESOURCE) {
            (void)refuse_type(outcome);
        } else if (rj_plant_standing(at->plant) == RJ_ERR_NOT_LEADER) {
            /* Java's client sends this to any broker, and only a close makes it choose another. */
            char text[RJ_EXCUSE_BYTES];
            return rj_kafka_close(req, "%s",
                                  rj_excuse(at->plant, req->peer, RJ_ERR_NOT_LEADER, text));
        }
    }
    req->step = alter_topics;
    return rj_move(req, RJ_COORDINATOR);
}
