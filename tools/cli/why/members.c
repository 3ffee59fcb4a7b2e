/* Checks who is in the group. */
#include "codec/rocketmq/names.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/why/inquest.h"

/* Apache's broker has to ask each member what it subscribes to. */
#define MAX_ASKED 32
#define MAX_SILENT 3
#define ASK_TIMEOUT_MS 1500

/* Go's client leaves its stack trace unescaped, so only this part of a reply is read. */
static json_t *find_subscriptions(struct rj_slice reply)
{
    struct rj_slice label = RJ_LITERAL("\"subscriptionSet\":");
    const uint8_t *at = reply.len > 0 ? memmem(reply.data, reply.len, label.data, label.len) : NULL;
    struct rj_slice rest =
        rj_slice_after(reply, at != NULL ? (size_t)(at - reply.data) + label.len : reply.len);
    return rj_scratch_keep(
        json_loadb((const char *)rest.data, rest.len, JSON_DISABLE_EOF_CHECK, NULL));
}

/* The member's subscriptions as a text that is equal for equal ones, or NULL if they are unknown.
 */
static const char *subscriptions_of(const struct rj_inquest *inquest, const json_t *broker,
                                    const json_t *member, bool may_ask, const char **hindrance)
{
    json_t *list = json_object_get(member, "subscriptionSet");
    if (list == NULL && may_ask) {
        struct rj_answer answer = rj_session_invoke(
            broker, (struct rj_invocation){
                        .code = RJ_REQUEST_GET_CONSUMER_RUNNING_INFO,
                        .timeout_ms = ASK_TIMEOUT_MS,
                        .fields = RJ_FIELDS({"consumerGroup", .text = inquest->group},
                                            {"clientId", .text = rj_doc_text(member, "clientId")},
                                            {"jstackEnable", .text = "false"})});
        list = find_subscriptions(answer.bytes);
        *hindrance = list != NULL ? *hindrance
                     : answer.ok  ? ": it answers without them"
                                  : rj_scratch_format(": %s", answer.error.text);
    }
    if (list == NULL) {
        return NULL;
    }
    struct rj_builder text = rj_builder_growing();
    size_t i;
    json_t *item;
    list = rj_doc_sorted(list, "topic");
    json_array_foreach (list, i, item) {
        const char *filter = rj_doc_text(item, "subString");
        if (!rj_topic_is_retry(rj_doc_bytes(json_object_get(item, "topic")))) {
            rj_builder_printf(&text, "%s%s (%s)", text.len > 0 ? ", " : "",
                              rj_doc_text(item, "topic"), filter[0] ? filter : "*");
        }
    }
    rj_builder_put(&text, text.len > 0 ? RJ_LITERAL("") : RJ_LITERAL("nothing"));
    return rj_scratch_finish(&text);
}

static void check_subscriptions(struct rj_inquest *inquest, const json_t *broker, json_t *members)
{
    const char *first = NULL;
    const char *first_id = NULL;
    const char *hindrance = "";
    size_t unknown = 0;
    size_t i;
    json_t *member;
    json_array_foreach (members, i, member) {
        const char *own = subscriptions_of(inquest, broker, member,
                                           i < MAX_ASKED && unknown < MAX_SILENT, &hindrance);
        unknown += own == NULL;
        if (own != NULL && first == NULL) {
            first = own;
            first_id = rj_doc_text(member, "clientId");
        } else if (own != NULL && strcmp(own, first) != 0) {
            rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "subscription-conflict",
                            "Its members subscribe differently: %s to %s, but %s to %s. Each "
                            "blocks or drops what only the other wants.",
                            first_id, first, rj_doc_text(member, "clientId"), own);
            rj_findings_advise(inquest->findings, "Give every member the same topics and filters, "
                                                  "or give each application a group of its own.");
            return;
        }
    }
    if (unknown > 0) {
        rj_findings_add(inquest->findings, RJ_GRADE_NOTE, "subscription-conflict",
                        "The subscriptions of %s could not be compared%s.",
                        rj_text_count((int64_t)unknown, "member"), hindrance);
    }
}

static void check_ids(struct rj_inquest *inquest, json_t *members)
{
    json_t *index = rj_doc_object();
    size_t i;
    json_t *row;
    json_array_foreach (members, i, row) {
        rj_doc_include(rj_doc_row(index, "id", rj_doc_text(row, "clientId")), "addresses",
                       rj_doc_text(row, "clientAddr"));
    }
    const char *id;
    json_object_foreach (index, id, row) {
        if (json_array_size(json_object_get(row, "addresses")) > 1) {
            rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "duplicate-client-id",
                            "The members at %s share the client id %s, so they take the same "
                            "queues and leave others unread.",
                            rj_show_cell(row, RJ_LITERAL("addresses")), id);
            rj_findings_advise(inquest->findings,
                               "Give each its own instance name. Containers on the host's network "
                               "often have the same address and process id.");
        }
    }
}

void rj_inquest_members(struct rj_inquest *inquest)
{
    size_t i;
    json_t *broker;
    json_array_foreach (inquest->brokers, i, broker) {
        json_t *members = json_object_get(json_object_get(broker, "roster"), "connectionSet");
        if (json_array_size(members) == inquest->members && inquest->members > 1) {
            if (!inquest->broadcast) {
                check_ids(inquest, members);
            }
            /* Ramjet lists each member's subscriptions whenever they differ. */
            if (json_object_get(json_array_get(members, 0), "subscriptionSet") != NULL ||
                rj_overview_is_apache(broker)) {
                check_subscriptions(inquest, broker, members);
            }
            return;
        }
    }
}
