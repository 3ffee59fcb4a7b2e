/* The account that a request about rules concerns. */
#pragma once
#include "dataplane/rocketmq/reply.h"

#define RJ_SUBJECT_PREFIX "User:"

/* Reads the name out of the field `subject`, or refuses the request. */
static inline bool rj_subject_read(struct rj_station *at, struct rj_request *req,
                                   struct rj_slice *name)
{
    *name = rj_request_field(req, "subject");
    bool is_user = rj_slice_equal_nocase(rj_slice_cut(name, ':'), RJ_LITERAL("User"));
    if (!is_user) {
        (void)rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                        "a subject is like " RJ_SUBJECT_PREFIX "NAME");
    }
    return is_user;
}

static inline enum rj_verdict
rj_subject_refuse_unknown(struct rj_station *at, struct rj_request *req, struct rj_slice name)
{
    return rj_refuse(at, req, RJ_REPLY_USER_NOT_EXIST, "there is no account \"%.*s\"",
                     RJ_SLICE_ARGS(name));
}
