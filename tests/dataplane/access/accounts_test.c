/* Managing accounts, logging in to them, and keeping their secrets. */
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "tests/dataplane/access/fixture.h"

static struct rj_address from = {.ip = {10, 0, 0, 1}, .ip_bytes = 4};

static struct rj_access *access_of(void)
{
    return broker->dataplane->plant.access;
}

static rj_login log_in(const char *name, const char *password)
{
    struct rj_caller caller = {.from = &from, .request = "LOGIN", .now_ns = broker->now.mono_ns};
    return rj_access_log_in(access_of(), &caller, rj_slice_of_text(name),
                            rj_slice_of_text(password));
}

static bool may_send(rj_login login)
{
    struct rj_caller caller = {.login = login, .from = &from};
    return rj_access_allows(access_of(), &caller, RJ_ON_TOPIC, RJ_LITERAL("Orders"), RJ_MAY_PUB);
}

static const struct rj_command *administer(int32_t code, const char *fields, const char *body)
{
    return rj_rig_ask(peer, RJ_RIG_ADMIN,
                      rj_rig_json(rj_test_request(code, "%s", fields), "%s", body));
}

static void assert_body(const struct rj_command *reply, const char *expected)
{
    assert_reply(reply, SUCCESS);
    char text[1024] = "";
    assert_in_range(reply->body.len, 0, sizeof text - 1);
    rj_slice_copy((uint8_t *)text, rj_command_body(reply));
    assert_string_equal(text, rj_rig_json((struct rj_test_request){0}, "%s", expected).text);
}

static void a_login_ends_with_its_account_or_its_secret(void **state)
{
    (void)state;
    assert_int_equal(log_in("shop", "shop-secre"), RJ_NOBODY);
    assert_int_equal(log_in("shop", ""), RJ_NOBODY);
    assert_false(may_send(RJ_NOBODY));
    rj_login login = log_in("shop", "shop-secret");
    assert_false(may_send(login));
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    assert_true(may_send(login));

    rj_rig_update(peer, "shop", "'userStatus':'disable'");
    assert_false(may_send(login));
    assert_int_equal(log_in("shop", "shop-secret"), RJ_NOBODY);
    rj_rig_update(peer, "shop", "'userStatus':'ENABLE','password':'shop-secret'");
    assert_true(may_send(login));

    rj_rig_update(peer, "shop", "'password':'another'");
    assert_false(may_send(login));
    assert_int_equal(log_in("shop", "shop-secret"), RJ_NOBODY);
    assert_true(may_send(log_in("shop", "another")));

    assert_reply(administer(RJ_REQUEST_AUTH_DELETE_USER, "username=shop", ""), SUCCESS);
    rj_rig_add_account(peer, "shop");
    assert_false(may_send(log_in("shop", "shop-secret")));
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    assert_false(may_send(login));
}

static void the_administrator_is_changed_only_through_the_settings(void **state)
{
    (void)state;
    rj_login login = log_in(RJ_RIG_ADMIN, "admin-secret");
    assert_reply(administer(RJ_REQUEST_AUTH_DELETE_USER, "username=admin", ""), NO_PERMISSION);
    assert_reply(administer(RJ_REQUEST_AUTH_CREATE_USER, "username=admin", "{'password':'mine'}"),
                 NO_PERMISSION);
    struct rj_access_settings settings = broker->settings.access;
    assert_ok(rj_access_set_admin(access_of(), &settings));
    assert_true(may_send(login));
    assert_ok(rj_account_keys_derive(RJ_LITERAL("another"), &settings.admin_keys));
    assert_ok(rj_access_set_admin(access_of(), &settings));
    assert_false(may_send(login));
    assert_true(may_send(log_in(RJ_RIG_ADMIN, "another")));
}

static const struct rj_command *sign_as_shop(struct rj_test_peer *on, const char *secret)
{
    struct rj_test_request request = rj_test_request(RJ_REQUEST_UNREGISTER_CLIENT, "clientID=c");
    return rj_test_await(on, rj_rig_post_with(on, "shop", secret, request));
}

static void guessing_bars_a_source_from_an_account_but_not_its_proven_connections(void **state)
{
    (void)state;
    struct rj_test_peer *proven = rj_test_connect(broker);
    assert_reply(sign_as_shop(proven, "shop-secret"), SUCCESS);
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(log_in("shop", "guess"), RJ_NOBODY);
    }
    assert_int_equal(log_in("shop", "shop-secret"), RJ_NOBODY);
    assert_reply(sign_as_shop(proven, "shop-secret"), SUCCESS);

    /* By chance one of these may share the guesser's meter. */
    unsigned admitted = 0;
    for (from.ip[3] = 2; from.ip[3] < 12; from.ip[3]++) {
        admitted += log_in("shop", "shop-secret") != RJ_NOBODY;
    }
    from.ip[3] = 1;
    assert_in_range(admitted, 8, 10);
    rj_test_broker_run_for(broker, 50);
    assert_int_not_equal(log_in("shop", "shop-secret"), RJ_NOBODY);
}

static void a_connection_with_an_old_secret_bars_only_itself(void **state)
{
    (void)state;
    struct rj_test_peer *stale = rj_test_connect(broker);
    for (int i = 0; i < 500; i++) {
        assert_reply(sign_as_shop(stale, "old"), NO_PERMISSION);
    }
    assert_reply(sign_as_shop(rj_test_connect(broker), "shop-secret"), SUCCESS);
    assert_true(rj_test_mentions(sign_as_shop(stale, "shop-secret"), "signature is wrong"));
    rj_rig_update(peer, "shop", "'userStatus':'disable'");
    assert_true(rj_test_mentions(sign_as_shop(stale, "shop-secret"), "signature is wrong"));
    rj_test_broker_run_for(broker, 1000);
    assert_true(rj_test_mentions(sign_as_shop(stale, "shop-secret"), "disabled"));
}

static void scram_keys_are_those_of_rfc_5802(void **state)
{
    (void)state;
    const EVP_MD *hashes[] = {[RJ_SCRAM_SHA_256] = EVP_sha256(), [RJ_SCRAM_SHA_512] = EVP_sha512()};
    for (unsigned i = 0; i < RJ_SCRAM_HASHES; i++) {
        struct rj_scram_account scram = rj_access_scram(access_of(), RJ_LITERAL("shop"), i);
        int bytes = EVP_MD_get_size(hashes[i]);
        uint8_t salted[EVP_MAX_MD_SIZE];
        uint8_t key[EVP_MAX_MD_SIZE];
        PKCS5_PBKDF2_HMAC("shop-secret", -1, scram.salt, sizeof scram.salt, 4096, hashes[i], bytes,
                          salted);
        HMAC(hashes[i], salted, bytes, (const uint8_t *)"Server Key", 10, key, NULL);
        assert_memory_equal(scram.keys.server, key, bytes);
        HMAC(hashes[i], salted, bytes, (const uint8_t *)"Client Key", 10, key, NULL);
        EVP_Digest(key, (size_t)bytes, key, NULL, hashes[i], NULL);
        assert_memory_equal(scram.keys.stored, key, bytes);
    }
    struct rj_scram_account first = rj_access_scram(access_of(), RJ_LITERAL("a"), RJ_SCRAM_SHA_256);
    struct rj_scram_account again = rj_access_scram(access_of(), RJ_LITERAL("a"), RJ_SCRAM_SHA_256);
    struct rj_scram_account other = rj_access_scram(access_of(), RJ_LITERAL("b"), RJ_SCRAM_SHA_256);
    assert_memory_equal(first.salt, again.salt, sizeof first.salt);
    assert_memory_not_equal(first.salt, other.salt, sizeof first.salt);
}

static void what_was_granted_and_revoked_outlasts_a_power_cut(void **state)
{
    (void)state;
    rj_rig_add_account(peer, "gone");
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    assert_reply(administer(RJ_REQUEST_AUTH_DELETE_USER, "username=gone", ""), SUCCESS);
    rj_test_disk_power_cut(broker->disk);
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    assert_true(may_send(log_in("shop", "shop-secret")));
    assert_int_equal(log_in("gone", "gone-secret"), RJ_NOBODY);

    rj_test_broker_close(broker);
    broker->settings.access.required = false;
    rj_test_broker_start(broker);
    assert_true(rj_test_ever_reported("auth.mode does not require them"));
}

static void changes_that_cross_are_all_made(void **state)
{
    (void)state;
    struct rj_test_request create = rj_test_request(RJ_REQUEST_AUTH_CREATE_USER, "username=twin");
    struct rj_test_request grant = rj_test_request(RJ_REQUEST_AUTH_UPDATE_ACL, "subject=User:shop");
    int32_t opaques[4];
    for (int i = 0; i < 2; i++) {
        opaques[i] = rj_rig_post(peer, RJ_RIG_ADMIN, rj_rig_json(create, "{'password':'p%d'}", i));
        opaques[2 + i] = rj_rig_post(peer, RJ_RIG_ADMIN,
                                     rj_rig_json(grant,
                                                 "{'policies':[{'entries':[{'resource':'Topic:t%d',"
                                                 "'actions':['Pub'],'decision':'Allow'}]}]}",
                                                 i));
    }
    for (int i = 0; i < 2; i++) {
        bool created = rj_test_await(peer, opaques[i])->code == RJ_REPLY_SUCCESS;
        assert_reply(rj_test_await(peer, opaques[2 + i]), SUCCESS);
        assert_int_equal(log_in("twin", i == 0 ? "p0" : "p1") != RJ_NOBODY, created);
    }
    assert_int_equal(rj_test_reply(peer, opaques[0])->code + rj_test_reply(peer, opaques[1])->code,
                     RJ_REPLY_SYSTEM_ERROR);
    const struct rj_command *rules = administer(RJ_REQUEST_AUTH_GET_ACL, "subject=User:shop", "");
    assert_true(rj_test_mentions(rules, "Topic:t0") && rj_test_mentions(rules, "Topic:t1"));
}

static void rules_are_merged_listed_and_deleted_by_resource(void **state)
{
    (void)state;
    assert_body(administer(RJ_REQUEST_AUTH_GET_ACL, "subject=User:shop", ""), "");
    rj_rig_allow(peer, "shop", "Topic:a*", RJ_MAY_GET);
    rj_rig_allow(peer, "shop", "Group:g", RJ_MAY_ALL);
    assert_reply(administer(RJ_REQUEST_AUTH_UPDATE_ACL, "subject=user:shop",
                            "{'policies':[{'policyType':'default','entries':[{'resource':'*',"
                            "'actions':['get'],'decision':'allow'}]},{'entries':[{'resource':"
                            "'topic:a*','actions':['Sub','PUB'],'sourceIps':['10.0.0.0/8','::1'],"
                            "'decision':'deny'}]}]}"),
                 SUCCESS);
    assert_body(administer(RJ_REQUEST_AUTH_LIST_ACL, "resourceFilter=Group", ""),
                "[{'subject':'User:shop','policies':[{'policyType':'Custom','entries':["
                "{'resource':'Group:g','actions':['All'],'decision':'Allow'}]}]}]");
    assert_body(administer(RJ_REQUEST_AUTH_LIST_ACL, "subjectFilter=bank", ""), "[]");
    const char *group = "subject=User:shop resource=Group:g";
    assert_reply(administer(RJ_REQUEST_AUTH_DELETE_ACL, group, ""), SUCCESS);
    assert_reply(administer(RJ_REQUEST_AUTH_DELETE_ACL, group, ""), POLICY_NOT_EXIST);
    assert_body(administer(RJ_REQUEST_AUTH_GET_ACL, "subject=User:shop", ""),
                "{'subject':'User:shop','policies':[{'policyType':'Custom','entries':["
                "{'resource':'Topic:a*','actions':['Pub','Sub'],'sourceIps':['10.0.0.0/8','::1'],"
                "'decision':'Deny'}]},{'policyType':'Default','entries':["
                "{'resource':'*','actions':['Get'],'decision':'Allow'}]}]}");
    assert_reply(administer(RJ_REQUEST_AUTH_GET_ACL, "subject=User:bank", ""), USER_NOT_EXIST);
    assert_reply(administer(RJ_REQUEST_AUTH_GET_ACL, "subject=shop", ""), INVALID_PARAMETER);
}

static void a_rule_that_is_not_understood_is_refused_whole(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'resource':'Queue:a'", "resource"},
        {"'resource':'Topic:'", "resource"},
        {"'resource':'Topic:a*b'", "resource"},
        {"'actions':['Pub','Read']", "actions"},
        {"'actions':[]", "actions"},
        {"'actions':[1]", "actions"},
        {"'decision':'Maybe'", "decision"},
        {"'decision':null", "decision"},
        {"'sourceIps':'10.0.0.1'", "sourceIps"},
        {"'sourceIps':['10.0.0.*']", "sourceIps"},
        {"'sourceIps':['10.0.0.0/33']", "sourceIps"},
        {"'sourceIps':['10.0.0.0/']", "sourceIps"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        const struct rj_command *reply = rj_rig_ask(
            peer, RJ_RIG_ADMIN,
            rj_rig_json(rj_test_request(RJ_REQUEST_AUTH_CREATE_ACL, "subject=User:shop"),
                        "{'policies':[{'entries':[{'resource':'Topic:a','actions':['Pub'],"
                        "'decision':'Allow',%s}]}]}",
                        cases[i][0]));
        assert_reply(reply, SYSTEM_ERROR);
        assert_true(rj_test_mentions(reply, cases[i][1]));
    }
    assert_body(administer(RJ_REQUEST_AUTH_GET_ACL, "subject=User:shop", ""), "");
}

static void rules_past_the_limit_are_refused_and_the_old_ones_stay(void **state)
{
    (void)state;
    struct rj_test_request grant = rj_test_request(RJ_REQUEST_AUTH_UPDATE_ACL, "subject=User:shop");
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    for (int round = 0; round < 2; round++) {
        struct rj_builder body = rj_builder_growing();
        rj_builder_printf(&body, "{\"policies\":[{\"entries\":[");
        for (int i = 0; i < 200; i++) {
            rj_builder_printf(&body,
                              "%s{\"resource\":\"Topic:%d%0200d\",\"actions\":[\"Pub\"],"
                              "\"decision\":\"Allow\"}",
                              i > 0 ? "," : "", round, i);
        }
        rj_builder_printf(&body, "]}]}");
        grant.body = rj_builder_slice(&body);
        assert_int_equal(rj_rig_ask(peer, RJ_RIG_ADMIN, grant)->code,
                         round == 0 ? RJ_REPLY_SUCCESS : RJ_REPLY_INVALID_PARAMETER);
        rj_builder_fini(&body);
    }
    assert_true(may_send(log_in("shop", "shop-secret")));
}

static void no_reply_report_or_entry_holds_a_secret(void **state)
{
    (void)state;
    assert_body(administer(RJ_REQUEST_AUTH_GET_USER, "username=shop", ""),
                "{'username':'shop','userType':'Normal','userStatus':'enable',"
                "'messagesPerSecond':0,'bytesPerSecond':0}");
    assert_false(rj_test_mentions(administer(RJ_REQUEST_AUTH_LIST_USER, "", ""), "password"));
    assert_false(rj_test_mentions(
        administer(RJ_REQUEST_AUTH_UPDATE_USER, "username=shop", "{'password':'shop-secret"),
        "shop-secret"));
    assert_int_equal(log_in("shop-secret", "shop"), RJ_NOBODY);
    assert_false(rj_test_ever_reported("shop-secret"));

    const struct rj_object *account = rj_access_find(access_of(), RJ_LITERAL("shop"));
    assert_null(memmem(account->is.text.data, account->is.text.len, "shop-secret", 11));
    static const int32_t by_position[] = {RJ_REQUEST_VIEW_MESSAGE_BY_ID,
                                          RJ_REQUEST_CONSUMER_SEND_MSG_BACK};
    for (size_t i = 0; i < RJ_COUNT_OF(by_position); i++) {
        struct rj_test_request request = rj_test_request(by_position[i], "group=g offset=%llu",
                                                         (unsigned long long)account->logged_at);
        assert_true(rj_test_mentions(rj_rig_ask(peer, RJ_RIG_ADMIN, request), "no message is at"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(a_login_ends_with_its_account_or_its_secret),
        fresh_test(the_administrator_is_changed_only_through_the_settings),
        fresh_test(guessing_bars_a_source_from_an_account_but_not_its_proven_connections),
        fresh_test(a_connection_with_an_old_secret_bars_only_itself),
        fresh_test(scram_keys_are_those_of_rfc_5802),
        fresh_test(what_was_granted_and_revoked_outlasts_a_power_cut),
        fresh_test(changes_that_cross_are_all_made),
        fresh_test(rules_are_merged_listed_and_deleted_by_resource),
        fresh_test(a_rule_that_is_not_understood_is_refused_whole),
        fresh_test(rules_past_the_limit_are_refused_and_the_old_ones_stay),
        fresh_test(no_reply_report_or_entry_holds_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
