#include "dataplane/rocketmq/admin/group_rules.h"

#include "codec/kafka/group_name.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"

/* The values of a refusal's `forbiddenType`. */
enum {
    GROUP_FORBIDDEN = 2,
    BROADCASTING_FORBIDDEN = 4,
    SUBSCRIPTION_FORBIDDEN = 5
};

struct rj_group_text rj_group_text_of(const struct rj_definition *group)
{
    if (rj_group_is_kafkas(group->name)) {
        return (struct rj_group_text){0}; /* Its text is its id. */
    }
    struct rj_group_text text = {.forbidden = group->text};
    text.attributes = rj_slice_cut(&text.forbidden, '\n');
    text.retry_policy = rj_slice_cut(&text.forbidden, '\n');
    return text;
}

bool rj_group_is_forbidden(const struct rj_definition *group, struct rj_slice topic)
{
    if ((group->group.flags & RJ_GROUP_HAS_FORBIDDEN) == 0) {
        return false;
    }
    for (struct rj_slice rest = rj_group_text_of(group).forbidden; rest.len > 0;) {
        if (rj_slice_equal(rj_slice_cut(&rest, '\n'), topic)) {
            return true;
        }
    }
    return false;
}

static bool forbid(struct rj_station *at, struct rj_request *req, int type, const char *why)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_NO_PERMISSION);
    rj_encoder_number(&enc, "forbiddenType", type);
    rj_encoder_remark(&enc, rj_slice_of_text(why));
    (void)rj_reply_end(at, req, &enc);
    req->failed = true;
    return false;
}

bool rj_group_check_read(struct rj_station *at, struct rj_request *req,
                         const struct rj_object *group, struct rj_slice topic)
{
    uint64_t flags = group->is.group.flags;
    if ((flags & RJ_GROUP_DISABLED) != 0) {
        return forbid(at, req, GROUP_FORBIDDEN, "the group's consumeEnable is false");
    }
    if (rj_group_is_forbidden(&group->is, topic)) {
        return forbid(at, req, SUBSCRIPTION_FORBIDDEN, "the group is forbidden to read the topic");
    }
    const struct rj_roster *roster =
        (flags & RJ_GROUP_NO_BROADCAST) != 0 ? rj_consumers_of(at, group->is.name) : NULL;
    return roster == NULL || rj_roster_shares_offsets(roster) ||
           forbid(at, req, BROADCASTING_FORBIDDEN, "the group's consumeBroadcastEnable is false");
}
