#include "dataplane/rocketmq/table.h"

#include "codec/rocketmq/send.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/pop/pop.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/rocketmq.h"
#include "store/shard/halves.h"

#define route_coordinator rj_route_coordinator
#define route_anywhere rj_route_anywhere
#define route_pop_queue rj_pop_route

/* An unknown topic may have to be created. */
static unsigned owner_of(const struct rj_station *at, struct rj_slice name, int32_t queue_id)
{
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    return topic != NULL ? rj_owner_of(at, rj_queue_key(topic->id, (uint16_t)queue_id))
                         : RJ_COORDINATOR;
}

static unsigned route_send_queue(const struct rj_station *at, const struct rj_request *req)
{
    struct rj_slice topic;
    int32_t queue_id = 0;
    return rj_send_peek(&req->command, &topic, &queue_id) ? owner_of(at, topic, queue_id)
                                                          : RJ_COORDINATOR;
}

static unsigned route_queue(const struct rj_station *at, const struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice topic = rj_field_text(&in, "topic");
    return owner_of(at, topic, rj_field_i32(&in, "queueId"));
}

static unsigned route_half(const struct rj_station *at, const struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    return rj_owner_of(at, rj_half_key((uint64_t)rj_field_i64(&in, "tranStateTableOffset")));
}

static enum rj_verdict process_unsupported(struct rj_station *at, struct rj_request *req)
{
    return rj_refuse(at, req, RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED, "request type %d not supported",
                     req->command.code);
}

enum row_number {
#define X(code, processor, service, route, lane, flags, needs) ROW_##code,
    RJ_REMOTING_ROWS(X)
#undef X
    ROW_UNSUPPORTED
};

static_assert((int)ROW_UNSUPPORTED < RJ_FIRST_KAFKA_ROW, "every row has its counters");

#define NEEDS_NOTHING RJ_NEEDS_NOTHING
#define NEEDS_INSIDE RJ_NEEDS_INSIDE
#define NEEDS_SUPER RJ_NEEDS_SUPER
#define NEEDS_ON_CLUSTER(actions) RJ_NEEDS_CLUSTER(RJ_MAY_##actions)
#define NEEDS_ON(check, actions) RJ_NEEDS_NAMED(rj_check_##check, RJ_MAY_##actions)

enum {
    RJ_MAY_SUB_OR_GET = RJ_MAY_SUB | RJ_MAY_GET,
    RJ_MAY_SUB_OR_UPDATE = RJ_MAY_SUB | RJ_MAY_UPDATE,
    RJ_MAY_LIST_OR_GET = RJ_MAY_LIST | RJ_MAY_GET,
};

static const struct rj_row rows[] = {
#define X(code, processor, service, route, lane, flags, needs)                 \
    {#code,      rj_process_##processor, route_##route, RJ_LANE_##lane, flags, \
     ROW_##code, NEEDS_##needs},
    RJ_REMOTING_ROWS(X)
#undef X
        {"UNSUPPORTED", process_unsupported, route_anywhere, RJ_LANE_FAST, RJ_ROW_ASIDE,
         ROW_UNSUPPORTED, RJ_NEEDS_ACCOUNT},
};

const struct rj_row *rj_remoting_row(unsigned number)
{
    return number < RJ_COUNT_OF(rows) ? &rows[number] : NULL;
}

enum {
    SERVED_BY_NAMESERVER = 1 << RJ_SERVICE_NAMESERVER,
    SERVED_BY_BROKER = 1 << RJ_SERVICE_BROKER,
    SERVED_BY_EITHER = SERVED_BY_NAMESERVER | SERVED_BY_BROKER,
};

const struct rj_row *rj_remoting_row_for(enum rj_service service, int32_t code)
{
    switch (code) {
#define X(name, processor, row_service, route, lane, flags, needs) \
    case RJ_REQUEST_##name:                                        \
        return &rows[(SERVED_BY_##row_service >> service & 1) != 0 ? ROW_##name : ROW_UNSUPPORTED];
        RJ_REMOTING_ROWS(X)
#undef X
    default:
        return &rows[ROW_UNSUPPORTED];
    }
}
