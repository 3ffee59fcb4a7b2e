#include "control/metrics/rocketmq.h"

#include "codec/rocketmq/names.h"

#define ON_DISK                  \
    {"storage_type", "local"},   \
    {                            \
        "storage_medium", "disk" \
    }

/* What a series shows of a topic or a reader. */
enum figure {
    MESSAGES,
    BYTES,
    LAG,
    IN_FLIGHT,
    READY,
    LAG_MS,
    READY_MS,
};

struct family {
    enum figure figure;
    const char *name;
    const char *help;
};

static const struct family topic_families[] = {
    {MESSAGES, "rocketmq_messages_in_total", "Messages stored in the topic."},
    {BYTES, "rocketmq_throughput_in_total", "Bytes of those messages."},
};

static const struct family reader_families[] = {
    {MESSAGES, "rocketmq_messages_out_total", "Messages handed to the group."},
    {BYTES, "rocketmq_throughput_out_total", "Bytes of those messages."},
    {LAG, "rocketmq_consumer_lag_messages", "Messages that the group has yet to acknowledge."},
    {IN_FLIGHT, "rocketmq_consumer_inflight_messages", "Those that it has been handed."},
    {READY, "rocketmq_consumer_ready_messages", "Those that it has not been handed."},
    {LAG_MS, "rocketmq_consumer_lag_latency_milliseconds",
     "The age of the oldest message that the group has yet to acknowledge."},
    {READY_MS, "rocketmq_consumer_queueing_latency_milliseconds",
     "The age of the oldest message that it has not been handed."},
};

static double value_of(enum figure figure, const struct rj_tally *tally,
                       const struct rj_backlog *backlog)
{
    const uint64_t values[] = {
        [MESSAGES] = tally->messages,
        [BYTES] = tally->bytes,
        [LAG] = backlog->lag,
        [IN_FLIGHT] = backlog->in_flight,
        [READY] = backlog->lag - backlog->in_flight,
        [LAG_MS] = backlog->lag_ms,
        [READY_MS] = backlog->ready_ms,
    };
    return (double)values[figure];
}

static struct rj_label is_system(const char *topic, const char *group)
{
    bool system = rj_topic_is_reserved(rj_slice_of_text(topic)) ||
                  rj_slice_starts_with(rj_slice_of_text(group), RJ_LITERAL("CID_RMQ_SYS_"));
    return (struct rj_label){"is_system", system ? "true" : "false"};
}

static struct rj_sample topic_sample(const struct family *family, const char *topic,
                                     const char *type, const struct rj_tally *tally)
{
    return (struct rj_sample){
        family->name,
        family->help,
        {{"topic", topic}, {"message_type", type}, is_system(topic, "")},
        value_of(family->figure, tally, &(struct rj_backlog){0}),
    };
}

static void put(struct rj_sample_sink *sink, struct rj_sample sample)
{
    sink->take(sink, &sample);
}

static void put_topics(const struct rj_ledger *ledger, const struct family *family,
                       struct rj_sample_sink *sink)
{
    const struct rj_census *census = ledger->census;
    for (size_t i = 0; i < census->topics.count; i++) {
        const struct rj_census_topic *topic = &census->topics.items[i];
        if (topic->in.named) {
            put(sink, topic_sample(family, topic->name, topic->type, &topic->in));
        }
    }
    if (census->topics.count > ledger->max_named) {
        put(sink, topic_sample(family, RJ_UNNAMED, "normal", &ledger->unnamed_in));
    }
}

static void put_sizes(const struct rj_census *census, struct rj_sample_sink *sink)
{
    static const double bounds[] = {RJ_SIZE_BOUNDS};
    static const struct family family = {BYTES, "rocketmq_message_size",
                                         "The bytes that each message takes in the store."};
    for (size_t i = 0; i < census->topics.count; i++) {
        const struct rj_census_topic *topic = &census->topics.items[i];
        if (topic->in.named && topic->in.messages > 0) {
            rj_histogram_put(sink, topic_sample(&family, topic->name, topic->type, &topic->in),
                             bounds, topic->sizes, RJ_COUNT_OF(bounds));
        }
    }
}

static void put_reader(const struct family *family, const char *topic, const char *group,
                       double value, struct rj_sample_sink *sink)
{
    bool retry = rj_topic_is_retry(rj_slice_of_text(topic));
    put(sink, (struct rj_sample){family->name,
                                 family->help,
                                 {{"topic", topic},
                                  {"consumer_group", group},
                                  {"is_retry", retry ? "true" : "false"},
                                  is_system(topic, group)},
                                 value});
}

static void put_readers(const struct rj_ledger *ledger, const struct family *family,
                        struct rj_sample_sink *sink)
{
    const struct rj_census *census = ledger->census;
    struct rj_backlog unnamed = {0};
    bool any_unnamed = false;
    for (size_t i = 0; i < census->topics.count; i++) {
        const struct rj_census_topic *topic = &census->topics.items[i];
        for (size_t j = 0; j < topic->readers.count; j++) {
            const struct rj_census_reader *reader = &topic->readers.items[j];
            if (!reader->out.named) {
                any_unnamed = true;
                rj_backlog_add(&unnamed, &reader->backlog);
            } else if (reader->has_offsets || family->figure < LAG) {
                put_reader(family, topic->name, reader->group->name,
                           value_of(family->figure, &reader->out, &reader->backlog), sink);
            }
        }
    }
    if (any_unnamed) {
        put_reader(family, RJ_UNNAMED, RJ_UNNAMED,
                   value_of(family->figure, &ledger->unnamed_out, &unnamed), sink);
    }
}

static void put_dead_letters(const struct rj_census *census, struct rj_sample_sink *sink)
{
    for (size_t i = 0; i < census->groups.count; i++) {
        const struct rj_census_group *group = &census->groups.items[i];
        const struct rj_census_topic *topic = group->dead_letters;
        if (topic != NULL && topic->in.named) {
            put(sink, (struct rj_sample){"rocketmq_send_to_dlq_messages_total",
                                         "Messages that became the group's dead letters.",
                                         {{"topic", topic->name},
                                          {"consumer_group", group->name},
                                          is_system(topic->name, group->name)},
                                         (double)topic->in.messages});
        }
    }
}

static void put_clients(const struct rj_ledger *ledger, bool consumers, struct rj_sample_sink *sink)
{
    const struct rj_census *census = ledger->census;
    struct rj_sample rest = {
        .name = consumers ? "rocketmq_consumer_connections" : "rocketmq_producer_connections",
        .help = consumers ? "Members of the consumer group." : "Members of producer groups.",
        .labels = {{consumers ? "consumer_group" : "version", RJ_UNNAMED}},
    };
    uint64_t room = ledger->max_named;
    for (size_t i = 0; i < census->clients.count; i++) {
        const struct rj_census_clients *clients = &census->clients.items[i];
        if ((clients->group != NULL) != consumers) {
            continue;
        }
        if (room == 0) {
            rest.value += (double)clients->count;
            continue;
        }
        room--;
        struct rj_sample sample = {rest.name,
                                   rest.help,
                                   {{"protocol_type", clients->protocol},
                                    {"language", clients->language},
                                    {"version", clients->version}},
                                   (double)clients->count};
        if (consumers) {
            sample.labels[3] = (struct rj_label){"consumer_group", clients->group->name};
            sample.labels[4] = (struct rj_label){"consume_mode", clients->mode};
            sample.labels[5] = is_system("", clients->group->name);
        }
        put(sink, sample);
    }
    if (rest.value > 0) {
        put(sink, rest);
    }
}

static void put_totals(const struct rj_sums *sums, struct rj_sample_sink *sink)
{
    const struct rj_sample totals[] = {
        {"rocketmq_topic_number", "Topics.", {{0}}, sums->topics},
        {"rocketmq_consumer_group_number", "Consumer groups.", {{0}}, sums->groups},
        {"rocketmq_storage_size_bytes",
         "Disk space that the store takes.",
         {ON_DISK},
         sums->store_bytes},
        {"rocketmq_storage_flush_behind_bytes",
         "Log that is yet to reach the disk.",
         {ON_DISK},
         sums->unsynced_bytes},
        {"rocketmq_timer_enqueue_total",
         "Messages stored to be delivered later.",
         {ON_DISK},
         sums->timers_set},
        {"rocketmq_timer_dequeue_total",
         "Delayed messages delivered.",
         {ON_DISK},
         sums->timers_fired},
        {"rocketmq_timing_messages",
         "Delayed messages yet to be delivered.",
         {ON_DISK},
         sums->timers_pending},
        {"rocketmq_half_messages",
         "Half messages that wait for an outcome.",
         {{0}},
         sums->undecided},
        {"rocketmq_commit_messages_total", "Half messages committed.", {{0}}, sums->commits},
        {"rocketmq_rollback_messages_total", "Half messages rolled back.", {{0}}, sums->rollbacks},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(totals); i++) {
        put(sink, totals[i]);
    }
}

void rj_rocketmq_metrics_put(const struct rj_ledger *ledger, const struct rj_sums *sums,
                             uint64_t now_ms, struct rj_sample_sink *sink)
{
    put_totals(sums, sink);
    const struct rj_census *census = ledger->census;
    if (census == NULL) {
        return;
    }
    uint64_t oldest_ms = census->oldest_ms > 0 ? rj_min(census->oldest_ms, now_ms) : now_ms;
    put(sink, (struct rj_sample){"rocketmq_storage_message_reserve_time_milliseconds",
                                 "The age of the oldest message.",
                                 {ON_DISK},
                                 (double)(now_ms - oldest_ms)});
    put(sink, (struct rj_sample){"rocketmq_timer_dequeue_latency_milliseconds",
                                 "How late the most overdue timer is.",
                                 {ON_DISK},
                                 (double)census->timers_behind_ms});
    for (size_t i = 0; i < RJ_COUNT_OF(topic_families); i++) {
        put_topics(ledger, &topic_families[i], sink);
    }
    put_sizes(census, sink);
    for (size_t i = 0; i < RJ_COUNT_OF(reader_families); i++) {
        put_readers(ledger, &reader_families[i], sink);
    }
    put_dead_letters(census, sink);
    put_clients(ledger, true, sink);
    put_clients(ledger, false, sink);
}
