/* Looks through the accounts' rules for one that lets the group read. Only an account that may list
 * the rules learns anything here. */
#include "tools/cli/why/inquest.h"

/* How closely a rule's resource fits, as the brokers rank them; 0 if it does not. */
static size_t fit_of(const char *resource, const char *wanted)
{
    size_t len = strlen(resource);
    if (len > 0 && resource[len - 1] == '*') {
        return strncmp(resource, wanted, len - 1) == 0 ? len : 0;
    }
    return strcmp(resource, wanted) == 0 ? SIZE_MAX : 0;
}

static bool covers_reading(const json_t *entry)
{
    bool covers = false;
    size_t i;
    json_t *action;
    json_array_foreach (json_object_get(entry, "actions"), i, action) {
        covers |= rj_slice_equal_nocase(rj_doc_bytes(action), RJ_LITERAL("Sub")) ||
                  rj_slice_equal_nocase(rj_doc_bytes(action), RJ_LITERAL("All"));
    }
    return covers;
}

static bool may_read(const json_t *acl, const char *kind, const char *name)
{
    const char *wanted = rj_scratch_format("%s:%s", kind, name);
    size_t best = 0;
    bool allowed = false;
    size_t i;
    json_t *policy;
    json_array_foreach (json_object_get(acl, "policies"), i, policy) {
        size_t n;
        json_t *entry;
        json_array_foreach (json_object_get(policy, "entries"), n, entry) {
            size_t fit = covers_reading(entry) ? fit_of(rj_doc_text(entry, "resource"), wanted) : 0;
            bool allows = strcasecmp(rj_doc_text(entry, "decision"), "Allow") == 0;
            allowed = fit > best ? allows : fit == best ? allowed && allows : allowed;
            best = rj_max(best, fit);
        }
    }
    return allowed;
}

static bool anyone_may_read(json_t *acls, const char *group, const char *topic)
{
    bool found = false;
    size_t i;
    json_t *acl;
    json_array_foreach (acls, i, acl) {
        found |= may_read(acl, "Group", group) && (topic == NULL || may_read(acl, "Topic", topic));
    }
    return found;
}

void rj_inquest_rights(struct rj_inquest *inquest)
{
    const json_t *broker = json_array_get(inquest->brokers, 0);
    json_t *accounts = rj_session_ask(broker, RJ_REQUEST_AUTH_LIST_USER, NULL).body;
    bool any_normal = false;
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        any_normal |=
            strcasecmp(rj_doc_text(json_array_get(accounts, i), "userType"), "Super") != 0;
    }
    struct rj_answer rules =
        any_normal ? rj_session_ask(broker, RJ_REQUEST_AUTH_LIST_ACL, NULL) : (struct rj_answer){0};
    if (!rules.ok) {
        return;
    }
    if (!anyone_may_read(rules.body, inquest->group, NULL)) {
        rj_findings_add(
            inquest->findings, RJ_GRADE_WARNING, "rights",
            "No rule lets any account consume as this group, so only a super account can.");
        rj_findings_advise(inquest->findings,
                           "ramjet user grant ACCOUNT sub --group %s --topic TOPIC",
                           inquest->group);
        return;
    }
    for (void *at = json_object_iter(inquest->topics); at != NULL;
         at = json_object_iter_next(inquest->topics, at)) {
        const char *topic = json_object_iter_key(at);
        if (!anyone_may_read(rules.body, inquest->group, topic)) {
            rj_findings_add(inquest->findings, RJ_GRADE_WARNING, "rights",
                            "No account that may consume as this group may read %s.", topic);
            rj_findings_advise(inquest->findings, "ramjet user grant ACCOUNT sub --topic %s",
                               topic);
        }
    }
}
