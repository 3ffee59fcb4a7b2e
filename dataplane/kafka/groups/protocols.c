#include "dataplane/kafka/groups/protocols.h"

#include <stdlib.h>

#include "codec/base/assert.h"

const struct rj_slice *rj_kafka_member_metadata(const struct rj_kafka_member *member,
                                                struct rj_slice protocol)
{
    for (size_t i = 0; i < member->protocol_count; i++) {
        if (rj_slice_equal(member->protocols[i].name, protocol)) {
            return &member->protocols[i].bytes;
        }
    }
    return NULL;
}

static struct rj_slice keep(uint8_t **to, struct rj_slice text)
{
    return text.data != NULL ? rj_slice_keep(to, text) : text;
}

struct rj_kafka_member *rj_kafka_member_create(const struct rj_kafka_applicant *applicant,
                                               struct rj_slice id, struct rj_slice instance)
{
    const struct rj_kafka_join_request *request = applicant->request;
    struct rj_kafka_named_bytes protocol;
    size_t count = (size_t)request->protocols.count;
    size_t bytes = sizeof(struct rj_kafka_member) + count * sizeof protocol + id.len +
                   instance.len + applicant->client_id.len + request->protocol_type.len;
    struct rj_kafka_array protocols = request->protocols;
    while (RJ_KAFKA_NEXT(&protocols, named_bytes, &protocol)) {
        bytes += protocol.name.len + protocol.bytes.len;
    }
    struct rj_kafka_member *member = bytes <= RJ_KAFKA_MAX_MEMBER_BYTES ? malloc(bytes) : NULL;
    if (member == NULL) {
        return NULL;
    }
    int32_t rebalance_ms = request->rebalance_ms >= 0 ? request->rebalance_ms : request->session_ms;
    *member = (struct rj_kafka_member){
        .address = applicant->address,
        .session_ns = (uint64_t)request->session_ms * RJ_NS_PER_MS,
        .rebalance_ns = (uint64_t)rebalance_ms * RJ_NS_PER_MS,
        .bytes = bytes,
        .protocol_count = count,
    };
    uint8_t *to = (uint8_t *)&member->protocols[count];
    member->id = keep(&to, id);
    member->instance = keep(&to, instance);
    member->client_id = keep(&to, applicant->client_id);
    member->protocol_type = keep(&to, request->protocol_type);
    protocols = request->protocols;
    for (size_t i = 0; RJ_KAFKA_NEXT(&protocols, named_bytes, &protocol); i++) {
        member->protocols[i].name = keep(&to, protocol.name);
        member->protocols[i].bytes = keep(&to, protocol.bytes);
    }
    return member;
}

bool rj_kafka_members_say_the_same(const struct rj_kafka_member *a, const struct rj_kafka_member *b)
{
    bool same = a->protocol_count == b->protocol_count;
    for (size_t i = 0; same && i < a->protocol_count; i++) {
        same = rj_slice_equal(a->protocols[i].name, b->protocols[i].name) &&
               rj_slice_equal(a->protocols[i].bytes, b->protocols[i].bytes);
    }
    return same;
}

struct rj_slice rj_kafka_group_protocol_type(const struct rj_kafka_group *group)
{
    for (size_t i = 0; i < group->members.count; i++) {
        if (!group->members.items[i]->invited) {
            return group->members.items[i]->protocol_type;
        }
    }
    return RJ_LITERAL("");
}

struct rj_slice rj_kafka_group_protocol(const struct rj_kafka_group *group)
{
    return group->state >= RJ_KAFKA_COMPLETING ? group->leader->protocols[group->protocol_at].name
                                               : RJ_LITERAL("");
}

uint32_t rj_kafka_group_common_protocols(const struct rj_kafka_group *group,
                                         const struct rj_kafka_member *of,
                                         const struct rj_kafka_member *except)
{
    uint32_t common = (UINT32_C(1) << of->protocol_count) - 1;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct rj_kafka_member *other = group->members.items[i];
        for (size_t p = 0; other != except && !other->invited && p < of->protocol_count; p++) {
            if (!rj_slice_equal(other->protocol_type, of->protocol_type) ||
                rj_kafka_member_metadata(other, of->protocols[p].name) == NULL) {
                common &= ~(UINT32_C(1) << p);
            }
        }
    }
    return common;
}

/* The place among the leader's protocols of the common one that the member likes best. */
static size_t vote_of(const struct rj_kafka_member *member, const struct rj_kafka_member *leader,
                      uint32_t common)
{
    for (size_t i = 0; i < member->protocol_count; i++) {
        for (size_t p = 0; p < leader->protocol_count; p++) {
            if ((common >> p & 1) != 0 &&
                rj_slice_equal(leader->protocols[p].name, member->protocols[i].name)) {
                return p;
            }
        }
    }
    return RJ_KAFKA_MAX_PROTOCOLS;
}

size_t rj_kafka_group_elect_protocol(const struct rj_kafka_group *group)
{
    uint32_t common = rj_kafka_group_common_protocols(group, group->leader, NULL);
    RJ_ASSERT(common != 0);
    size_t votes[RJ_KAFKA_MAX_PROTOCOLS + 1] = {0};
    for (size_t i = 0; i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        votes[vote_of(member, group->leader, common)] += !member->invited;
    }
    size_t best = 0;
    for (size_t p = 1; p < group->leader->protocol_count; p++) {
        best = votes[p] > votes[best] ? p : best;
    }
    return best;
}
