#include "dataplane/kafka/admin/topic_config.h"

#include <inttypes.h>

#include "codec/base/trim.h"
#include "dataplane/core/plant.h"

enum {
    SHOWN_BYTES = 64
};

static const struct known {
    const char *name;
    const char *only_value;
} known[] = {
    {"cleanup.policy", "delete"},
    {"compression.type", "producer"},
    {"message.timestamp.type", "CreateTime"},
    {"min.insync.replicas", "1"},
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
    (void)at;
    (void)topic;
    out->value = rj_slice_of_text(known[index].only_value);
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
        (void)at;
        (void)topic;
        return true;
    }
    if (index == RJ_COUNT_OF(known)) {
        change.name.len = rj_min(change.name.len, SHOWN_BYTES);
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG,
                             "the topic config \"%.*s\" is not supported",
                             RJ_SLICE_ARGS(change.name));
    }
    const char *only = known[index].only_value;
    struct rj_slice value = rj_text_trim(change.value);
    if (only != NULL && (change.operation == RJ_KAFKA_SET || change.operation == RJ_KAFKA_APPEND) &&
        rj_slice_equal_nocase(value, rj_slice_of_text(only))) {
        return true;
    }
    return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG, "%s can only be %s on this broker",
                         known[index].name, only);
}

bool rj_kafka_configure_topic(const struct rj_station *at, struct rj_topic_settings *topic,
                              struct rj_kafka_array settings, struct rj_kafka_outcome *outcome)
{
    bool sound = true;
    for (struct rj_kafka_setting setting; sound && RJ_KAFKA_NEXT(&settings, setting, &setting);) {
        struct rj_kafka_amendment change = {
            setting.name, setting.value.data != NULL ? RJ_KAFKA_SET : RJ_KAFKA_UNSET,
            setting.value};
        sound = rj_kafka_amend_topic(at, topic, change, outcome);
    }
    return sound;
}
