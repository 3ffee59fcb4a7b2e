#include "dataplane/kafka/admin/broker_config.h"

#include <inttypes.h>

#include "dataplane/access/guard.h"
#include "dataplane/kafka/cluster/view.h"
#include "dataplane/kafka/state.h"

/* Kafka's name, ours, and the unit that a value needs. */
static const struct alias {
    const char *theirs;
    const char *ours;
    const char *unit;
} aliases[] = {
    {"auto.create.topics.enable", "broker.auto_create_topics", ""},
    {"log.retention.hours", "store.retention", "h"},
    {"log.retention.ms", "store.retention", "ms"},
    {"message.max.bytes", "broker.max_message_size", ""},
};

bool rj_kafka_require_broker(const struct rj_station *at, const struct rj_request *req,
                             struct rj_slice name, unsigned action,
                             struct rj_kafka_outcome *outcome)
{
    int32_t id = rj_kafka_own_id(at);
    if (!rj_guard_check(at, req, RJ_ON_CLUSTER, RJ_LITERAL(""), action)) {
        return rj_kafka_fail(outcome, RJ_KAFKA_CLUSTER_AUTHORIZATION_FAILED,
                             "the account lacks the right to do this to the cluster");
    }
    return ((name.len == 0 || rj_number_parse_i32(name, &id)) && id == rj_kafka_own_id(at)) ||
           rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REQUEST, "this broker's id is %d",
                         rj_kafka_own_id(at));
}

void rj_kafka_list_broker_configs(const struct rj_station *at, struct rj_builder *out)
{
    const struct rj_dataplane_settings *settings = &at->plant->settings;
    rj_builder_printf(out,
                      "auto.create.topics.enable=%s\nbroker.id=%d\ndefault.replication.factor=1\n"
                      "delete.topic.enable=true\ngroup.initial.rebalance.delay.ms=%" PRIu64 "\n"
                      "log.cleanup.policy=delete\nlog.retention.ms=%" PRIu64 "\n"
                      "message.max.bytes=%u\nnum.partitions=%u\n",
                      at->broker->auto_create_topics ? "true" : "false", rj_kafka_own_id(at),
                      settings->kafka.initial_rebalance_delay_ns / RJ_NS_PER_MS,
                      rj_store_retention_ms(at->plant->store), at->broker->max_body_bytes,
                      settings->kafka.default_partitions);
    if (settings->config != NULL) {
        settings->config->list(settings->config, out);
    }
}

/* Whether it can neither end its line nor be read as anything but itself. */
static bool is_plain(struct rj_slice text, bool is_key)
{
    bool plain = text.len > 0;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        plain &= byte >= ' ' && byte != '\\' && !(is_key && strchr(" =:#!", byte) != NULL);
    }
    return plain;
}

bool rj_kafka_draft_broker_change(struct rj_kafka_amendment change, struct rj_builder *lines,
                                  struct rj_kafka_outcome *outcome)
{
    if (change.operation != RJ_KAFKA_SET || !is_plain(change.name, true) ||
        !is_plain(change.value, false)) {
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG,
                             "a key of the broker can only be set, to one line of text");
    }
    const char *unit = "";
    for (const struct alias *alias = aliases; alias < aliases + RJ_COUNT_OF(aliases); alias++) {
        if (rj_slice_equal(change.name, rj_slice_of_text(alias->theirs))) {
            change.name = rj_slice_of_text(alias->ours);
            unit = alias->unit;
        }
    }
    rj_builder_printf(lines, "%.*s=%.*s%s\n", RJ_SLICE_ARGS(change.name),
                      RJ_SLICE_ARGS(change.value), unit);
    return true;
}

void rj_kafka_change_broker(const struct rj_station *at, const struct rj_builder *lines,
                            bool only_validates, struct rj_kafka_outcome *outcome)
{
    struct rj_config_service *service = at->plant->settings.config;
    struct rj_builder problem = rj_builder_growing();
    outcome->over = true;
    if (lines->failed) {
        (void)rj_kafka_fail(outcome, RJ_KAFKA_UNKNOWN_SERVER_ERROR, "the broker is out of memory");
    } else if (service == NULL || only_validates) {
        (void)rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REQUEST, "%s",
                            service == NULL ? "this broker's configuration is fixed"
                                            : "a change to the broker cannot only be validated");
    } else if (service->change(service, rj_builder_slice(lines), &problem) != RJ_OK) {
        (void)rj_kafka_fail(outcome, RJ_KAFKA_INVALID_CONFIG, "%.*s",
                            RJ_SLICE_ARGS(rj_builder_slice(&problem)));
    }
    rj_builder_fini(&problem);
}
