/* The requests about groups as a whole: DescribeGroups, ListGroups and DeleteGroups. */
#include "dataplane/access/guard.h"
#include "dataplane/core/removal.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"

#define MAX_REPLY_BYTES (2 * RJ_KAFKA_MAX_GROUP_BYTES)
/* What a group is taken for while it has no member to say. */
#define USUAL_PROTOCOL_TYPE RJ_LITERAL("consumer")

static struct rj_slice state_name(enum rj_kafka_group_state state)
{
    static const char *const names[] = {
        [RJ_KAFKA_EMPTY] = "Empty",
        [RJ_KAFKA_PREPARING] = "PreparingRebalance",
        [RJ_KAFKA_COMPLETING] = "CompletingRebalance",
        [RJ_KAFKA_STABLE] = "Stable",
    };
    return rj_slice_of_text(names[state]);
}

static void put_members(struct rj_kafka_writer *writer, const struct rj_kafka_group *group)
{
    bool stable = group->state == RJ_KAFKA_STABLE;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        if (member->invited) {
            continue;
        }
        char host[1 + RJ_ADDRESS_TEXT_BYTES] = "/";
        (void)rj_address_format_ip(&member->address, host + 1);
        struct rj_kafka_described_member described = {
            .member = member->id,
            .instance = member->instance,
            .client_id = member->client_id,
            .host = rj_slice_of_text(host),
        };
        if (stable) {
            described.metadata = *rj_kafka_member_metadata(member, rj_kafka_group_protocol(group));
            described.assignment = member->assignment;
        }
        rj_kafka_put(writer, &rj_kafka_described_member_layout, &described);
    }
}

static void put_group(struct rj_station *at, struct rj_request *req, struct rj_kafka_writer *writer,
                      struct rj_slice id)
{
    struct rj_kafka_group_name name;
    struct rj_kafka_described_group described = {
        .error = rj_kafka_name_group(at, req, id, RJ_MAY_SUB | RJ_MAY_GET, &name),
        .group = id,
        .operations = RJ_KAFKA_UNKNOWN_OPERATIONS,
    };
    const struct rj_kafka_group *group = rj_kafka_find_group(at, name.stored);
    if (described.error != RJ_KAFKA_OK) {
        req->failed = true;
    } else if (group != NULL && group->state != RJ_KAFKA_EMPTY) {
        described.state = state_name(group->state);
        described.protocol_type = rj_kafka_group_protocol_type(group);
        described.protocol =
            group->state == RJ_KAFKA_STABLE ? rj_kafka_group_protocol(group) : RJ_LITERAL("");
        described.members.count = (int32_t)rj_kafka_group_size(group);
    } else if (rj_catalog_find(at->catalog, RJ_GROUP, name.stored) != NULL) {
        described.state = state_name(RJ_KAFKA_EMPTY);
        described.protocol_type = USUAL_PROTOCOL_TYPE;
    } else {
        described.state = RJ_LITERAL("Dead");
    }
    rj_kafka_put(writer, &rj_kafka_described_group_layout, &described);
    if (described.members.count > 0) {
        put_members(writer, group);
    }
}

enum rj_verdict rj_kafka_process_describe_groups(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_describe_groups_request request;
    if (!RJ_KAFKA_REQUEST(req, describe_groups_request, &request) ||
        !rj_kafka_check_named(req, request.groups.count, 0)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, describe_groups_response, .groups.count = request.groups.count);
    for (struct rj_kafka_string id; RJ_KAFKA_NEXT(&request.groups, string, &id);) {
        put_group(at, req, &writer, id.value);
        if (writer.out->len > MAX_REPLY_BYTES) {
            return rj_kafka_close(req, "the response would pass 32 MiB");
        }
    }
    return rj_kafka_reply_end(at, req, &writer);
}

/* A bit for each state that is asked for. */
static unsigned wanted_states(struct rj_kafka_array names)
{
    unsigned wanted = names.count == 0 ? ~0U : 0;
    for (struct rj_kafka_string name; RJ_KAFKA_NEXT(&names, string, &name);) {
        for (unsigned state = 0; state <= RJ_KAFKA_STABLE; state++) {
            wanted |= (unsigned)rj_slice_equal_nocase(name.value, state_name(state)) << state;
        }
    }
    return wanted;
}

enum rj_verdict rj_kafka_process_list_groups(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_list_groups_request request;
    if (!RJ_KAFKA_REQUEST(req, list_groups_request, &request)) {
        return RJ_DONE;
    }
    /* Clients ask every broker, and join the answers. */
    unsigned wanted =
        rj_plant_standing(at->plant) != RJ_ERR_NOT_LEADER ? wanted_states(request.states) : 0;
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, list_groups_response, .groups.count = RJ_KAFKA_OPEN);
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *group;
         (group = rj_catalog_next(at->catalog, RJ_GROUP, &walk)) != NULL;) {
        const struct rj_kafka_roll *roll = rj_kafka_roll_of(at->plant, group->is.name);
        enum rj_kafka_group_state state = roll != NULL ? roll->state : RJ_KAFKA_EMPTY;
        if (rj_group_is_kafkas(group->is.name) && (wanted >> state & 1) != 0 &&
            rj_guard_allows(at, req, RJ_ON_GROUP, group->is.name,
                            RJ_MAY_SUB | RJ_MAY_GET | RJ_MAY_LIST)) {
            RJ_KAFKA_PUT(&writer, listed_group, .group = group->is.text,
                         .protocol_type = roll != NULL ? roll->protocol_type : USUAL_PROTOCOL_TYPE,
                         .state = state_name(state));
        }
        if (writer.out->len > MAX_REPLY_BYTES) {
            return rj_kafka_close(req, "the response would pass 32 MiB");
        }
    }
    rj_kafka_close_array(&writer);
    return rj_kafka_reply_end(at, req, &writer);
}

/* One group of the request; they lie in its scratch. */
struct deletion {
    uint64_t group_id;
    int16_t error;
};

static bool has_members(struct rj_station *at, struct rj_slice stored)
{
    return rj_kafka_roll_of(at->plant, stored) != NULL;
}

static int16_t outcome_of(const struct rj_station *at, struct rj_request *req,
                          const struct deletion *deletion)
{
    if (deletion->error != RJ_KAFKA_OK) {
        return deletion->error;
    }
    if (rj_removal_of(req)->result != RJ_OK) {
        return RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
    }
    /* It stays if a member has joined before its turn came. */
    return rj_catalog_get(at->catalog, deletion->group_id) != NULL ? RJ_KAFKA_NON_EMPTY_GROUP
                                                                   : RJ_KAFKA_OK;
}

static enum rj_verdict answer_deletion(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_delete_groups_request request;
    if (!RJ_KAFKA_REQUEST(req, delete_groups_request, &request)) {
        return RJ_DONE;
    }
    const struct deletion *next = (void *)req->scratch->data;
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, delete_groups_response, .groups.count = request.groups.count);
    for (struct rj_kafka_string id; RJ_KAFKA_NEXT(&request.groups, string, &id);) {
        int16_t error = outcome_of(at, req, next++);
        req->failed |= error != RJ_KAFKA_OK;
        RJ_KAFKA_PUT(&writer, deleted_group, .group = id.value, .error = error);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_delete_groups(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_delete_groups_request request;
    if (!RJ_KAFKA_REQUEST(req, delete_groups_request, &request) ||
        !rj_kafka_take_scratch(at, req, 0, (uint32_t)request.groups.count,
                               sizeof(struct deletion))) {
        return RJ_DONE;
    }
    struct rj_removal *removal = rj_removal_begin(req);
    removal->spares_group = has_members;
    struct deletion *each = (void *)req->scratch->data;
    for (struct rj_kafka_string id; RJ_KAFKA_NEXT(&request.groups, string, &id); each++) {
        struct rj_kafka_group_name name;
        if ((each->error = rj_kafka_name_group(at, req, id.value, RJ_MAY_DELETE, &name)) !=
            RJ_KAFKA_OK) {
            continue;
        }
        const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, name.stored);
        if (has_members(at, name.stored)) {
            each->error = RJ_KAFKA_NON_EMPTY_GROUP;
        } else if (group == NULL) {
            each->error = RJ_KAFKA_GROUP_ID_NOT_FOUND;
        } else {
            each->group_id = group->id;
            rj_removal_add(removal, group);
        }
    }
    return rj_removal_run(at, req, answer_deletion);
}
