#include "dataplane/rocketmq/consume/filter.h"

#include "codec/rocketmq/record.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"

/* A payload that lies in pieces is copied. */
#define PAYLOAD_BYTES_PER_NS 32

static enum rj_err compile(struct rj_station *at, struct rj_slice text, const struct rj_sql **out,
                           char problem[RJ_SQL_PROBLEM_BYTES])
{
    struct rj_rocketmq *rocketmq = rj_rocketmq_of(at);
    return rj_programs_get(&rocketmq->programs[at->number], rocketmq->seed, text, out, problem);
}

enum rj_verdict rj_filter_refuse_sql(struct rj_station *at, struct rj_request *req, enum rj_err err,
                                     const char *problem)
{
    return err == RJ_ERR_NO_MEMORY ? rj_wait_or_refuse(at, req, err)
                                   : rj_refuse(at, req, RJ_REPLY_SUBSCRIPTION_PARSE_FAILED,
                                               "invalid SQL92 expression: %s", problem);
}

bool rj_filter_read_type(struct rj_station *at, struct rj_request *req, struct rj_slice type,
                         bool *sql)
{
    *sql = rj_slice_equal(type, RJ_LITERAL("SQL92"));
    if (*sql || type.len == 0 || rj_slice_equal(type, RJ_LITERAL("TAG"))) {
        return true;
    }
    (void)rj_refuse(at, req, RJ_REPLY_SUBSCRIPTION_PARSE_FAILED,
                    "expressionType is neither TAG nor SQL92");
    return false;
}

static bool use_sql(struct rj_station *at, struct rj_request *req, struct rj_slice text,
                    struct rj_filter *filter)
{
    char problem[RJ_SQL_PROBLEM_BYTES];
    rj_programs_trim(&rj_rocketmq_of(at)->programs[at->number]);
    enum rj_err err = compile(at, text, &filter->sql, problem);
    if (err != RJ_OK) {
        (void)rj_filter_refuse_sql(at, req, err, problem);
    }
    return err == RJ_OK;
}

static bool is_known(const struct rj_filter *filter, const struct rj_sql *sql)
{
    bool known = sql == filter->sql;
    for (size_t i = 0; i < filter->rival_count; i++) {
        known |= sql == filter->rivals[i];
    }
    return known;
}

/* A member whose expression is invalid wants nothing. */
static void find_rivals(struct rj_station *at, struct rj_filter *filter)
{
    if (filter->sql == NULL) {
        rj_programs_trim(&rj_rocketmq_of(at)->programs[at->number]);
    }
    const struct rj_subscription *last = NULL;
    unsigned invalid_count = 0; /* Those are not kept, so each costs a compilation. */
    for (size_t i = 0; i < filter->disputing->member_count && !filter->rivals_want_all; i++) {
        const struct rj_subscription *other =
            rj_group_member_subscription(filter->disputing->members[i], filter->topic);
        if (other == NULL || !other->sql ||
            (last != NULL && rj_slice_equal(last->expression, other->expression))) {
            continue;
        }
        last = other;
        const struct rj_sql *sql = NULL;
        char problem[RJ_SQL_PROBLEM_BYTES];
        enum rj_err err = compile(at, other->expression, &sql, problem);
        bool is_new = err == RJ_OK && !is_known(filter, sql);
        invalid_count += err != RJ_OK;
        filter->rivals_want_all = err == RJ_ERR_NO_MEMORY || invalid_count > RJ_MAX_RIVALS ||
                                  (is_new && filter->rival_count == RJ_MAX_RIVALS);
        if (is_new && !filter->rivals_want_all) {
            filter->rivals[filter->rival_count++] = sql;
        }
    }
}

static bool use_own(struct rj_station *at, struct rj_request *req, const struct rj_pull *pull,
                    struct rj_filter *filter)
{
    bool sql = false;
    if (!rj_filter_read_type(at, req, pull->expression_type, &sql)) {
        return false;
    }
    if (!sql) {
        filter->tags = rj_tag_filter_compile(pull->subscription);
    }
    return !sql || use_sql(at, req, pull->subscription, filter);
}

/* Go's push consumer calls every expression TAG in its pulls, so the type is the heartbeat's too.
 */
static bool use_heartbeat(struct rj_station *at, struct rj_request *req, const struct rj_pull *pull,
                          const struct rj_roster *roster, const struct rj_interest *interest,
                          struct rj_filter *filter)
{
    if (interest == NULL) {
        (void)rj_refuse(at, req, RJ_REPLY_SUBSCRIPTION_NOT_EXIST,
                        "group \"%.*s\" has sent no subscription to topic \"%.*s\"",
                        RJ_SLICE_ARGS(pull->group), RJ_SLICE_ARGS(pull->topic));
        return false;
    }
    if (interest->newest->version < pull->sub_version) {
        (void)rj_refuse(at, req, RJ_REPLY_SUBSCRIPTION_NOT_LATEST,
                        "the consumer's subscription is newer than its last heartbeat");
        return false;
    }
    const struct rj_group_member *member =
        interest->disputed ? rj_roster_member_at(roster, req->peer->id) : NULL;
    const struct rj_subscription *own =
        member != NULL ? rj_group_member_subscription(member, pull->topic) : NULL;
    own = own != NULL ? own : interest->newest;
    filter->tags = own->tags;
    return !own->sql || use_sql(at, req, own->expression, filter);
}

bool rj_filter_for_pull(struct rj_station *at, struct rj_request *req, const struct rj_pull *pull,
                        struct rj_filter *out)
{
    const struct rj_roster *roster = rj_consumers_of(at, pull->group);
    const struct rj_interest *interest =
        roster != NULL ? rj_roster_interest(roster, pull->topic) : NULL;
    bool disputed = interest != NULL && interest->disputed;
    *out = (struct rj_filter){
        .disputing = disputed && rj_roster_shares_offsets(roster) ? roster : NULL,
        .topic = pull->topic,
    };
    bool found = (pull->sys_flag & RJ_PULL_HAS_SUBSCRIPTION) != 0
                     ? use_own(at, req, pull, out)
                     : use_heartbeat(at, req, pull, roster, interest, out);
    if (found && out->disputing != NULL) {
        find_rivals(at, out);
    }
    return found;
}

/* Whether another member wants the message, whatever its other properties. */
static bool is_claimed(const struct rj_filter *filter, uint32_t tag)
{
    for (size_t i = 0; filter->disputing != NULL && i < filter->disputing->member_count; i++) {
        const struct rj_subscription *other =
            rj_group_member_subscription(filter->disputing->members[i], filter->topic);
        if (other != NULL && !other->sql && rj_tag_filter_matches(&other->tags, tag)) {
            return true;
        }
    }
    return filter->rivals_want_all;
}

static enum rj_pick pick(void *context, uint32_t tag)
{
    const struct rj_filter *filter = context;
    if (filter->sql == NULL) {
        if (rj_tag_filter_matches(&filter->tags, tag)) {
            return RJ_PICK_TAKE;
        }
        if (filter->rival_count == 0) {
            return is_claimed(filter, tag) ? RJ_PICK_STOP : RJ_PICK_SKIP;
        }
    }
    return rj_filter_is_spent(filter) ? RJ_PICK_STOP : RJ_PICK_INSPECT;
}

/* The same, for a filter of tags in a group that agrees. */
static enum rj_pick pick_by_tag(void *context, uint32_t tag)
{
    const struct rj_filter *filter = context;
    return rj_tag_filter_matches(&filter->tags, tag) ? RJ_PICK_TAKE : RJ_PICK_SKIP;
}

static bool matches(struct rj_filter *filter, const struct rj_sql *sql, struct rj_slice properties)
{
    filter->cost_ns += rj_sql_cost_ns(sql, properties.len);
    return rj_sql_matches(sql, properties);
}

static enum rj_pick inspect(void *context, uint32_t tag, struct rj_slice payload)
{
    struct rj_filter *filter = context;
    struct rj_slice properties;
    filter->cost_ns += payload.len / PAYLOAD_BYTES_PER_NS;
    if (!rj_record_peek_properties(payload, &properties)) {
        return RJ_PICK_TAKE; /* Loading it reports the damage, and leaves it out. */
    }
    if (filter->sql != NULL && matches(filter, filter->sql, properties)) {
        return RJ_PICK_TAKE;
    }
    bool wanted = is_claimed(filter, tag);
    for (size_t i = 0; i < filter->rival_count && !wanted; i++) {
        wanted = matches(filter, filter->rivals[i], properties);
    }
    return wanted ? RJ_PICK_STOP : RJ_PICK_SKIP;
}

void rj_filter_attach(struct rj_filter *filter, struct rj_selection *selection)
{
    bool takes_all = filter->sql == NULL && rj_tag_filter_matches_all(&filter->tags);
    bool plain = filter->sql == NULL && filter->disputing == NULL;
    selection->pick = takes_all ? NULL : plain ? pick_by_tag : pick;
    selection->inspect = inspect;
    selection->context = filter;
}
