#include "tests/dataplane/access/rig.h"

#include <stdio.h>

#include "codec/rocketmq/fields.h"
#include "codec/rocketmq/offset_id.h"
#include "dataplane/access/rules.h"

#define BLANK_SIGNATURE "????????????????????????????"

struct rj_test_broker *rj_rig_create(const char *plan)
{
    struct rj_test_broker *broker = rj_test_broker_create(1, plan);
    struct rj_access_settings *access = &broker->settings.access;
    *access = (struct rj_access_settings){.required = true, .admin_name = RJ_RIG_ADMIN};
    assert_ok(rj_account_keys_derive(RJ_LITERAL(RJ_RIG_ADMIN "-secret"), &access->admin_keys));
    return broker;
}

int32_t rj_rig_post_with(struct rj_test_peer *peer, const char *account, const char *secret,
                         struct rj_test_request request)
{
    struct rj_credentials credentials;
    assert_null(
        rj_credentials_init(&credentials, rj_slice_of_text(account), rj_slice_of_text(secret)));
    struct rj_builder frame = rj_builder_growing();
    int32_t opaque = rj_test_compose(
        peer, rj_test_with(request, "AccessKey=%s Signature=" BLANK_SIGNATURE, account), &frame);
    const uint8_t *mark = memmem(frame.data, frame.len, BLANK_SIGNATURE, strlen(BLANK_SIGNATURE));
    assert_ok(rj_signature_fill(&credentials, frame.data, frame.len, (size_t)(mark - frame.data),
                                RJ_LITERAL("")));
    rj_test_client_send(peer->client, rj_builder_slice(&frame), 0);
    rj_builder_fini(&frame);
    return opaque;
}

int32_t rj_rig_post(struct rj_test_peer *peer, const char *account, struct rj_test_request request)
{
    char secret[RJ_SECRET_MAX_BYTES];
    (void)snprintf(secret, sizeof secret, "%s-secret", account);
    return rj_rig_post_with(peer, account, secret, request);
}

const struct rj_command *rj_rig_ask(struct rj_test_peer *peer, const char *account,
                                    struct rj_test_request request)
{
    return rj_test_await(peer, rj_rig_post(peer, account, request));
}

struct rj_test_request rj_rig_json(struct rj_test_request request, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = (size_t)vsnprintf(request.text, sizeof request.text, format, args);
    va_end(args);
    assert_true(len < sizeof request.text);
    for (char *at = request.text; (at = strchr(at, '\'')) != NULL;) {
        *at = '"';
    }
    return request;
}

static void administer(struct rj_test_peer *peer, struct rj_test_request request)
{
    assert_reply(rj_rig_ask(peer, RJ_RIG_ADMIN, request), SUCCESS);
}

void rj_rig_add_account(struct rj_test_peer *peer, const char *account)
{
    administer(peer,
               rj_rig_json(rj_test_request(RJ_REQUEST_AUTH_CREATE_USER, "username=%s", account),
                           "{'password':'%s-secret'}", account));
}

void rj_rig_update(struct rj_test_peer *peer, const char *account, const char *members)
{
    administer(peer,
               rj_rig_json(rj_test_request(RJ_REQUEST_AUTH_UPDATE_USER, "username=%s", account),
                           "{%s}", members));
}

static void put_rule(struct rj_test_peer *peer, const char *account, const char *resource,
                     unsigned actions, const char *decision)
{
    char names[128] = "";
    struct rj_builder list = rj_builder_over(names, sizeof names - 1);
    for (const char *action = NULL; (action = rj_actions_take(&actions)) != NULL;) {
        rj_builder_printf(&list, "%s'%s'", list.len > 0 ? "," : "", action);
    }
    administer(
        peer,
        rj_rig_json(rj_test_request(RJ_REQUEST_AUTH_UPDATE_ACL, "subject=User:%s", account),
                    "{'policies':[{'entries':[{'resource':'%s','actions':[%s],'decision':'%s'}]}]}",
                    resource, names, decision));
}

void rj_rig_allow(struct rj_test_peer *peer, const char *account, const char *resource,
                  unsigned actions)
{
    put_rule(peer, account, resource, actions, "Allow");
}

void rj_rig_deny(struct rj_test_peer *peer, const char *account, const char *resource,
                 unsigned actions)
{
    put_rule(peer, account, resource, actions, "Deny");
}

void rj_rig_clear_rules(struct rj_test_peer *peer, const char *account)
{
    rj_rig_deny(peer, account, "*", RJ_MAY_ALL); /* So that there is one to delete. */
    administer(peer, rj_test_request(RJ_REQUEST_AUTH_DELETE_ACL, "subject=User:%s", account));
}

struct tally {
    struct rj_sample_sink sink;
    const char *reason;
    uint64_t sum;
};

static void add_up(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct tally *tally = RJ_CONTAINER_OF(sink, struct tally, sink);
    if (strcmp(sample->name, "ramjet_access_refused_total") == 0 &&
        (tally->reason == NULL || strcmp(sample->labels[0].value, tally->reason) == 0)) {
        tally->sum += (uint64_t)sample->value;
    }
}

uint64_t rj_rig_refusals(struct rj_test_broker *broker, const char *reason)
{
    struct tally tally = {.sink.take = add_up, .reason = reason};
    rj_access_collect(broker->dataplane->plant.access, &tally.sink);
    return tally.sum;
}

uint64_t rj_rig_store(struct rj_test_peer *peer, const char *topic, const char *properties,
                      int64_t *queue_offset)
{
    const struct rj_command *reply =
        rj_rig_ask(peer, RJ_RIG_ADMIN, rj_java_send(topic, 0, RJ_LITERAL("body"), properties));
    assert_reply(reply, SUCCESS);
    struct rj_address host;
    uint64_t position = 0;
    assert_ok(rj_offset_id_decode(rj_command_find(reply, RJ_LITERAL("msgId")), &host, &position));
    if (queue_offset != NULL) {
        *queue_offset = rj_test_number(reply, "queueOffset");
    }
    return position;
}
