#include "dataplane/kafka/admin/topic_config.h"

#include <inttypes.h>

#include "codec/base/trim.h"
#include "dataplane/core/plant.h"
#include "dataplane/core/standing.h"

enum {
    RETENTION,
    MAX_BYTES,
    MIN_IN_SYNC = 5,
    SHOWN_BYTES = 64
};

static const struct known {
    const char *name;
    const char *only_value;
} known[] = {
    [RETENTION] = {"retention.ms", NULL},
    [MAX_BYTES] = {"max.message.bytes", NULL},
    {"cleanup.policy", "delete"},
    {"compression.type", "producer"},
    {"message.timestamp.type", "CreateTime"},
    [MIN_IN_SYNC] = {"min.insync.replicas", "1"},
    {"retention.bytes", "-1"},
    {"unclean.leader.election.enable", "false"},
};

bool rj_kafka_topic_config(const struct rj_station *at, const struct rj_topic_settings *topic,
                           unsigned index, struct rj_kafka_config *out)
{
    if (index >= RJ_COUNT_OF(known)) {
        return false;
    }
    *out = (struct rj_kafka_config){.name = rj_slice_of_text(known[index].name),
                                    .source = RJ_KAFKA_FROM_DEFAULT};
    struct rj_replica_roster roster;
    if (index == MIN_IN_SYNC && rj_plant_read_roster(at->plant, &roster)) {
        out->value =
            rj_slice_of(out->memory, rj_number_format_i64(out->memory, roster.min_in_sync));
        return true;
    }
    if (known[index].only_value != NULL) {
        out->value = rj_slice_of_text(known[index].only_value);
        return true;
    }
    uint64_t own = index == RETENTION ? topic->retention_ms : topic->max_batch_bytes;
    uint64_t value =
        index == RETENTION ? rj_store_retention_ms(at->plant->store) : at->broker->max_body_bytes;
    if (own != 0) {
        out->source = RJ_KAFKA_FROM_TOPIC;
        value = index == RETENTION ? own : rj_min(own, value);
    }
    out->value = rj_slice_of(out->memory, rj_number_format_i64(out->memory, (int64_t)value));
    return true;
}

static bool set_number(const struct rj_station *at, struct rj_topic_settings *topic, size_t index,
                       struct rj_slice text, struct rj_kafka_outcome *outcome)
{
    int64_t least = index == RETENTION ? -1 : 0;
    int64_t most = index == RETENTION ? INT64_MAX : at->broker->max_body_bytes;
    int64_t value = 0;
    if (!rj_number_parse_i64(text, &value) || value < least || value > most) {
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG,
                             "%s must be a number from %" PRId64 " to %" PRId64 "%s",
                             known[index].name, least, most,
                             index == MAX_BYTES ? ", which is broker.max_message_size" : "");
    }
    /* In the store 0 stands for the broker's value, and -1 becomes RJ_NEVER. */
    *(index == RETENTION ? &topic->retention_ms : &topic->max_batch_bytes) =
        rj_max((uint64_t)value, 1);
    return true;
}

bool rj_kafka_amend_topic(const struct rj_station *at, struct rj_topic_settings *topic,
                          struct rj_kafka_amendment change, struct rj_kafka_outcome *outcome)
{
    size_t index = 0;
    while (index < RJ_COUNT_OF(known) &&
           !rj_slice_equal(change.name, rj_slice_of_text(known[index].name))) {
        index++;
    }
    if (change.operation == RJ_KAFKA_UNSET) {
        topic->retention_ms = index == RETENTION ? 0 : topic->retention_ms;
        topic->max_batch_bytes = index == MAX_BYTES ? 0 : topic->max_batch_bytes;
        return true;
    }
    if (index == RJ_COUNT_OF(known)) {
        change.name.len = rj_min(change.name.len, SHOWN_BYTES);
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG,
                             "the topic config \"%.*s\" is not supported; retention.ms and "
                             "max.message.bytes are",
                             RJ_SLICE_ARGS(change.name));
    }
    const char *only = known[index].only_value;
    struct rj_slice value = rj_text_trim(change.value);
    struct rj_replica_roster roster;
    if (index == MIN_IN_SYNC && rj_plant_read_roster(at->plant, &roster)) {
        int64_t wanted = 0;
        return (change.operation == RJ_KAFKA_SET && rj_number_parse_i64(value, &wanted) &&
                wanted >= 1 && wanted <= roster.min_in_sync) ||
               rj_kafka_fail(
                   outcome, RJ_KAFKA_INVALID_CONFIG,
                   "%s must be from 1 to %u, which the replica group keeps for every topic",
                   known[index].name, roster.min_in_sync);
    }
    if (only != NULL && (change.operation == RJ_KAFKA_SET || change.operation == RJ_KAFKA_APPEND) &&
        rj_slice_equal_nocase(value, rj_slice_of_text(only))) {
        return true;
    }
    if (only != NULL) {
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG, "%s can only be %s on this broker",
                             known[index].name, only);
    }
    return change.operation == RJ_KAFKA_SET ? set_number(at, topic, index, value, outcome)
                                            : rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG,
                                                            "%s is not a list", known[index].name);
}

bool rj_kafka_configure_topic(const struct rj_station *at, struct rj_topic_settings *topic,
                              struct rj_kafka_array settings, struct rj_kafka_outcome *outcome)
{
    topic->retention_ms = topic->max_batch_bytes = 0;
    bool sound = true;
    for (struct rj_kafka_setting setting; sound && RJ_KAFKA_NEXT(&settings, setting, &setting);) {
        struct rj_kafka_amendment change = {
            setting.name, setting.value.data != NULL ? RJ_KAFKA_SET : RJ_KAFKA_UNSET,
            setting.value};
        sound = rj_kafka_amend_topic(at, topic, change, outcome);
    }
    return sound;
}
