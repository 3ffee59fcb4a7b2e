#include "dataplane/kafka/table.h"

#include "dataplane/kafka/reply.h"

static enum rj_verdict process_unsupported(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_kafka_close(req, "it is not supported");
}

enum row_index {
#define X(api, ...) ROW_##api,
    RJ_KAFKA_ROWS(X)
#undef X
    ROW_UNSUPPORTED
};

static_assert(RJ_FIRST_KAFKA_ROW + ROW_UNSUPPORTED < RJ_FIRST_STOMP_ROW, "rows have counters");

static const struct served {
    struct rj_row row;
    struct rj_kafka_api_range range;
} table[] = {
#define X(api, processor, oldest, newest, start, lane, flags, permission)                   \
    {{"KAFKA_" #api, rj_kafka_process_##processor, rj_route_##start, RJ_LANE_##lane, flags, \
      RJ_FIRST_KAFKA_ROW + ROW_##api, permission},                                          \
     {RJ_KAFKA_##api, oldest, newest}},
    RJ_KAFKA_ROWS(X)
#undef X
        {{"KAFKA_UNSUPPORTED", process_unsupported, rj_route_anywhere, RJ_LANE_FAST, 0,
          RJ_FIRST_KAFKA_ROW + ROW_UNSUPPORTED, RJ_NEEDS_NOTHING},
         {0}},
};

const struct rj_row *rj_kafka_row(unsigned index)
{
    return index < RJ_COUNT_OF(table) ? &table[index].row : NULL;
}

static bool serves(const struct served *served, int16_t version)
{
    return version >= served->range.min_version && version <= served->range.max_version;
}

const struct rj_row *rj_kafka_row_for(const struct rj_kafka_header *header)
{
    const struct served *served = table;
    while (served < table + ROW_UNSUPPORTED && served->range.key != header->key) {
        served++;
    }
    bool answers = serves(served, header->dialect.version) || header->key == RJ_KAFKA_API_VERSIONS;
    return answers ? &served->row : &table[ROW_UNSUPPORTED].row;
}

enum rj_verdict rj_kafka_process_api_versions(struct rj_station *at, struct rj_request *req)
{
    /* Clients open with their newest version, and learn from this answer which to use. */
    bool known = serves(&table[ROW_API_VERSIONS], req->kafka.dialect.version);
    if (!known) {
        req->kafka.dialect = (struct rj_kafka_dialect){0};
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, api_versions_response,
                 .error = known ? RJ_KAFKA_OK : RJ_KAFKA_UNSUPPORTED_VERSION,
                 .apis.count = known ? ROW_UNSUPPORTED : 1);
    for (unsigned i = 0; i < ROW_UNSUPPORTED; i++) {
        struct rj_kafka_api_range range = table[i].range;
        if (range.key == RJ_KAFKA_PRODUCE) {
            range.min_version = 0; /* Or librdkafka before 2.11.1 does not compress. */
        }
        if (known || i == ROW_API_VERSIONS) {
            rj_kafka_put(&writer, &rj_kafka_api_range_layout, &range);
        }
    }
    return rj_kafka_reply_end(at, req, &writer);
}
