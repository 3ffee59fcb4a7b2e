#include "tools/cli/cluster/replicas.h"

#include <inttypes.h>

#include "tools/cli/cluster/names.h"

/* A member answers from memory, so one that takes longer is taken to be down. */
#define MEMBER_PATIENCE_MS 1500

struct rj_answer rj_replicas_ask(const char *address)
{
    return rj_session_invoke(NULL, (struct rj_invocation){.address = address,
                                                          .code = RJ_REQUEST_GET_REPLICAS,
                                                          .timeout_ms = MEMBER_PATIENCE_MS});
}

json_t *rj_replicas_member(const json_t *group, const char *name)
{
    size_t i;
    json_t *member;
    json_array_foreach (json_object_get(group, "members"), i, member) {
        if (strcmp(rj_doc_text(member, "name"), name) == 0) {
            return member;
        }
    }
    return NULL;
}

static bool is_leaders_own(const json_t *group)
{
    const char *leader = rj_doc_text(group, "leader");
    return leader[0] != '\0' && strcmp(leader, rj_doc_text(group, "self")) == 0 &&
           !rj_doc_flag(group, "adrift");
}

static bool knows_better(const json_t *account, const json_t *other)
{
    int64_t epoch = rj_doc_number(account, "epoch");
    int64_t other_epoch = rj_doc_number(other, "epoch");
    return other == NULL || epoch > other_epoch ||
           (epoch == other_epoch && (is_leaders_own(account) || rj_doc_flag(other, "adrift")));
}

json_t *rj_replicas_renew(json_t *group)
{
    json_t *asked = rj_doc_object();
    json_t *best = NULL;
    while (!is_leaders_own(best)) {
        const json_t *known = best != NULL ? best : group;
        json_t *next = rj_replicas_member(known, rj_doc_text(known, "leader"));
        for (size_t i = 0; next == NULL || json_object_get(asked, rj_doc_text(next, "name")); i++) {
            if ((next = json_array_get(json_object_get(group, "members"), i)) == NULL) {
                best = best != NULL ? best : group;
                rj_doc_put_flag(best, "accepts", rj_doc_flag(best, "accepts") && best != group);
                return best;
            }
        }
        rj_doc_put_flag(asked, rj_doc_text(next, "name"), true);
        json_t *account = rj_replicas_ask(rj_doc_text(next, "address")).body;
        if (strcmp(rj_doc_text(account, "broker"), rj_doc_text(group, "broker")) == 0 &&
            knows_better(account, best)) {
            best = account;
        }
    }
    return best;
}

json_t *rj_replicas_of(const json_t *broker)
{
    json_t *account = rj_replicas_ask(rj_doc_text(broker, "address")).body;
    return account == NULL || is_leaders_own(account) ? account : rj_replicas_renew(account);
}

static void take(json_t *groups, const struct rj_args *args, json_t *account)
{
    const char *name = rj_doc_text(account, "broker");
    if (account != NULL && rj_names_is_chosen(args, account) &&
        knows_better(account, json_object_get(groups, name))) {
        rj_doc_put(groups, name, account);
    }
}

/* A name server tells of its own group even when that has no leader, and so gives no routes. */
json_t *rj_replicas_find(const struct rj_args *args, struct rj_round *round)
{
    json_t *groups = rj_doc_object();
    struct rj_answer answer = rj_session_ask(NULL, RJ_REQUEST_GET_REPLICAS, NULL);
    if (answer.code != RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED &&
        !rj_round_take(round, NULL, &answer)) {
        return rj_doc_array();
    }
    take(groups, args, answer.body);
    json_t *brokers = rj_doc_object();
    rj_names_update_brokers(args, brokers);
    const char *name;
    json_t *each;
    json_object_foreach (brokers, name, each) {
        if (json_object_get(groups, name) != NULL) {
            continue;
        }
        answer = rj_replicas_ask(rj_doc_text(each, "address"));
        if (answer.code != RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED &&
            rj_round_take(round, each, &answer)) {
            take(groups, args, answer.body);
        }
    }
    json_t *renewed = rj_doc_array();
    json_object_foreach (groups, name, each) {
        rj_doc_put(renewed, NULL, is_leaders_own(each) ? each : rj_replicas_renew(each));
    }
    return rj_doc_sorted(renewed, "broker");
}

const char *rj_replicas_trouble(const json_t *group)
{
    if (rj_doc_flag(group, "accepts")) {
        return NULL;
    }
    const char *leader = rj_doc_text(group, "leader");
    if (leader[0] == '\0') {
        return "has no leader";
    }
    if (strcmp(leader, rj_doc_text(group, "self")) != 0) {
        return rj_scratch_format("has no leader that answers; the last was %s", leader);
    }
    return rj_scratch_format("refuses writes: %s needs %" PRId64
                             " members that are in sync and answer, or is handing over",
                             leader, rj_doc_number(group, "min_in_sync"));
}
