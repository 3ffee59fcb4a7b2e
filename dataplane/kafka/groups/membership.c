/* The requests of a group's members: FindCoordinator, JoinGroup, SyncGroup, Heartbeat and
 * LeaveGroup. */
#include <inttypes.h>

#include "codec/base/random.h"
#include "codec/base/utf8.h"
#include "dataplane/kafka/cluster/view.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"

enum {
    ID_PREFIX_BYTES = 96,
    ID_BYTES = ID_PREFIX_BYTES + 40,
};

enum rj_verdict rj_kafka_process_find_coordinator(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_find_coordinator_request request;
    if (!RJ_KAFKA_REQUEST(req, find_coordinator_request, &request) ||
        !rj_kafka_check_named(req, request.keys.count, 0)) {
        return RJ_DONE;
    }
    char host[RJ_ADDRESS_TEXT_BYTES];
    struct rj_kafka_found_coordinator found = {
        .node = -1, .port = -1, .error = RJ_KAFKA_COORDINATOR_NOT_AVAILABLE};
    struct rj_kafka_view view;
    if (rj_kafka_view_init(&view, at, req) == NULL &&
        rj_kafka_view_has(&view, RJ_KAFKA_CONTROLLER)) {
        const struct rj_address *address = &view.addresses[RJ_KAFKA_CONTROLLER];
        found = (struct rj_kafka_found_coordinator){
            .node = rj_kafka_view_leader(&view, RJ_KAFKA_CONTROLLER),
            .host = rj_slice_of_text(rj_address_format_ip(address, host)),
            .port = address->port,
        };
    }
    if ((req->failed = request.key_type != 0)) {
        found = (struct rj_kafka_found_coordinator){
            .node = -1,
            .port = -1,
            .error = request.key_type == 1 ? RJ_KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED
                                           : RJ_KAFKA_INVALID_REQUEST,
            .message = RJ_LITERAL("transactions and share groups are not supported"),
        };
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, find_coordinator_response, .error = found.error, .message = found.message,
                 .node = found.node, .host = found.host, .port = found.port,
                 .coordinators.count = request.keys.count);
    for (struct rj_kafka_string key; RJ_KAFKA_NEXT(&request.keys, string, &key);) {
        found.key = key.value;
        rj_kafka_put(&writer, &rj_kafka_found_coordinator_layout, &found);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

/* Finds the group of a member's request, or gives NULL and why not. */
static struct rj_kafka_group *group_of(struct rj_station *at, struct rj_request *req,
                                       struct rj_slice id, struct rj_kafka_group_name *name,
                                       enum rj_kafka_error *error)
{
    *error =
        id.len > 0 ? rj_kafka_name_group(at, req, id, RJ_MAY_SUB, name) : RJ_KAFKA_INVALID_GROUP_ID;
    if (*error != RJ_KAFKA_OK) {
        return NULL;
    }
    *error = RJ_KAFKA_UNKNOWN_MEMBER_ID;
    return rj_kafka_find_group(at, name->stored);
}

/* Whether the error is a refusal, and no ordinary step of the protocol. */
static bool is_failure(enum rj_kafka_error error)
{
    return error != RJ_KAFKA_OK && error != RJ_KAFKA_MEMBER_ID_REQUIRED &&
           error != RJ_KAFKA_REBALANCE_IN_PROGRESS;
}

/* --- JoinGroup --- */

struct joining {
    size_t id_bytes; /* Of the id that it has been given, or 0. */
    uint8_t id[ID_BYTES];
};

/* It differs from the ids of earlier runs too, so that no member outlives a restart. */
static struct rj_slice make_id(struct rj_station *at, struct joining *joining,
                               struct rj_slice prefix)
{
    struct rj_kafka_groups *groups = &rj_kafka_of(at)->groups;
    prefix.len = rj_min(prefix.len, ID_PREFIX_BYTES);
    prefix.len = rj_utf8_valid_bytes(prefix);
    struct rj_builder id = rj_builder_over(joining->id, sizeof joining->id);
    rj_builder_put(&id, prefix);
    rj_builder_printf(
        &id, "-%016" PRIx64 "%016" PRIx64,
        rj_mix(rj_mix(at->now.wall_ms ^ groups->live.seed) + rj_shard_position(at->shard)),
        rj_mix(groups->ids_made++));
    joining->id_bytes = id.len;
    return rj_builder_slice(&id);
}

static struct rj_kafka_identity joiner(struct rj_request *req,
                                       const struct rj_kafka_join_request *request)
{
    const struct joining *joining = RJ_STATE(req, struct joining);
    return (struct rj_kafka_identity){
        joining->id_bytes > 0 ? rj_slice_of(joining->id, joining->id_bytes) : request->member,
        request->instance,
    };
}

static void put_round(struct rj_kafka_writer *writer, const struct rj_kafka_group *group,
                      struct rj_slice id, bool restarted)
{
    struct rj_slice protocol = rj_kafka_group_protocol(group);
    bool leads = rj_slice_equal(group->leader->id, id);
    /* A static leader that has restarted must not assign anew. Before version 9 the only way to
     * keep it from that is to name another. */
    bool deceives = leads && restarted && writer->dialect.version < 9;
    RJ_KAFKA_PUT(writer, join_response, .generation = group->generation,
                 .protocol_type = group->leader->protocol_type, .protocol = protocol,
                 .leader = deceives ? RJ_LITERAL("its-predecessor") : group->leader->id,
                 .skips_assignment = leads && restarted, .member = id,
                 .members.count = RJ_KAFKA_OPEN);
    for (size_t i = 0; leads && !deceives && i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        if (!member->invited) {
            RJ_KAFKA_PUT(writer, joined_member, .member = member->id, .instance = member->instance,
                         .metadata = *rj_kafka_member_metadata(member, protocol));
        }
    }
    rj_kafka_close_array(writer);
}

static rj_step_fn await_round;

static enum rj_verdict answer_join(struct rj_station *at, struct rj_request *req,
                                   const struct rj_kafka_join_request *request,
                                   const struct rj_kafka_group_name *name,
                                   struct rj_kafka_group *group, enum rj_kafka_error error)
{
    struct rj_kafka_identity who = joiner(req, request);
    if (error == RJ_KAFKA_PENDING && rj_request_may_park(at, req)) {
        rj_kafka_settle_group(at, group);
        req->step = await_round;
        return rj_kafka_await_group(at, req, name->stored);
    }
    if (error == RJ_KAFKA_PENDING) {
        error = RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
        if (request->member.len == 0 && request->instance.data == NULL) {
            /* It will never learn its id, so the others need not wait for it. */
            (void)rj_kafka_group_leave(group, who, at->now.mono_ns);
        }
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    if (error == RJ_KAFKA_OK) {
        put_round(&writer, group, who.member, request->member.len == 0 && req->step != await_round);
    } else {
        RJ_KAFKA_PUT(&writer, join_response, .error = error, .generation = -1,
                     .member = error == RJ_KAFKA_MEMBER_ID_REQUIRED ? who.member : request->member);
    }
    req->failed = is_failure(error);
    rj_kafka_settle_group(at, group);
    return rj_kafka_reply_end(at, req, &writer);
}

static enum rj_verdict await_round(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_join_request request;
    if (!RJ_KAFKA_REQUEST(req, join_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_group *group = group_of(at, req, request.group, &name, &error);
    if (group != NULL) {
        error = rj_kafka_group_await_round(group, joiner(req, &request), at->now.mono_ns);
    }
    return answer_join(at, req, &request, &name, group, error);
}

enum rj_verdict rj_kafka_process_join_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_join_request request;
    if (!RJ_KAFKA_REQUEST(req, join_request, &request)) {
        return RJ_DONE;
    }
    struct joining *joining = RJ_STATE(req, struct joining);
    joining->id_bytes = 0;
    struct rj_kafka_applicant applicant = {
        .request = &request,
        .needs_invitation = req->kafka.dialect.version >= 4,
        .client_id = rj_kafka_client_id(rj_request_frame(req)),
        .address = req->peer->remote,
    };
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_group *group = group_of(at, req, request.group, &name, &error);
    /* Even one with an id waits here while the group is being deleted, and then stores it anew. */
    if (error == RJ_KAFKA_UNKNOWN_MEMBER_ID &&
        (request.member.len == 0 || (group != NULL && group->state == RJ_KAFKA_EMPTY))) {
        if ((error = rj_kafka_store_group(at, &name, false)) == RJ_KAFKA_PENDING) {
            return RJ_RETRY;
        }
        group = error == RJ_KAFKA_OK ? rj_kafka_open_group(at, name.stored) : NULL;
        error = error == RJ_KAFKA_OK ? RJ_KAFKA_COORDINATOR_NOT_AVAILABLE : error;
    }
    if (group != NULL && request.member.len == 0) {
        applicant.new_id = make_id(
            at, joining, request.instance.data != NULL ? request.instance : applicant.client_id);
    }
    if (group != NULL) {
        error = rj_kafka_group_join(group, &applicant, at->now.mono_ns);
    }
    if (error == RJ_KAFKA_PENDING && group->state == RJ_KAFKA_COMPLETING) {
        req->step = await_round; /* It has completed the round itself. */
        error = RJ_KAFKA_OK;
    }
    return answer_join(at, req, &request, &name, group, error);
}

/* --- The rest --- */

enum rj_verdict rj_kafka_process_sync_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_sync_request request;
    if (!RJ_KAFKA_REQUEST(req, sync_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_group *group = group_of(at, req, request.group, &name, &error);
    if (group != NULL) {
        error = rj_kafka_group_sync(group, &request, at->now.mono_ns);
    }
    if (error == RJ_KAFKA_PENDING && req->waits && rj_request_may_park(at, req)) {
        rj_kafka_settle_group(at, group);
        return rj_kafka_await_group(at, req, name.stored);
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    if (error == RJ_KAFKA_OK) {
        const struct rj_kafka_member *member = rj_kafka_group_find(
            group, (struct rj_kafka_identity){request.member, request.instance}, &error);
        RJ_KAFKA_PUT(&writer, sync_response, .protocol_type = member->protocol_type,
                     .protocol = rj_kafka_group_protocol(group), .assignment = member->assignment);
    } else {
        RJ_KAFKA_PUT(&writer, sync_response,
                     .error =
                         error == RJ_KAFKA_PENDING ? RJ_KAFKA_COORDINATOR_NOT_AVAILABLE : error);
    }
    req->failed = is_failure(error);
    rj_kafka_settle_group(at, group);
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_heartbeat(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_heartbeat_request request;
    if (!RJ_KAFKA_REQUEST(req, heartbeat_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_group *group = group_of(at, req, request.group, &name, &error);
    if (group != NULL) {
        struct rj_kafka_identity who = {request.member, request.instance};
        error = rj_kafka_group_heartbeat(group, who, request.generation, at->now.mono_ns);
    }
    req->failed = is_failure(error);
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, heartbeat_response, .error = error);
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_leave_group(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_leave_request request;
    if (!RJ_KAFKA_REQUEST(req, leave_request, &request)) {
        return RJ_DONE;
    }
    if (request.members.count > RJ_KAFKA_MAX_MEMBERS) {
        return rj_kafka_close(req, "it names over %d members", RJ_KAFKA_MAX_MEMBERS);
    }
    struct rj_kafka_group_name name;
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_group *group = group_of(at, req, request.group, &name, &error);
    if (req->kafka.dialect.version >= 3) {
        error = error == RJ_KAFKA_UNKNOWN_MEMBER_ID ? RJ_KAFKA_OK : error;
    } else if (group != NULL) {
        error = rj_kafka_group_leave(group, (struct rj_kafka_identity){.member = request.member},
                                     at->now.mono_ns);
    }
    req->failed = error != RJ_KAFKA_OK;
    request.members.count = req->failed ? 0 : request.members.count;
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, leave_response, .error = error, .members.count = request.members.count);
    for (struct rj_kafka_leaving_member one;
         RJ_KAFKA_NEXT(&request.members, leaving_member, &one);) {
        struct rj_kafka_identity who = {one.member, one.instance};
        error = group != NULL ? rj_kafka_group_leave(group, who, at->now.mono_ns)
                              : RJ_KAFKA_UNKNOWN_MEMBER_ID;
        RJ_KAFKA_PUT(&writer, left_member, .member = one.member, .instance = one.instance,
                     .error = error);
    }
    rj_kafka_settle_group(at, group);
    return rj_kafka_reply_end(at, req, &writer);
}
