/* Kafka's logins. */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>

#include "tests/dataplane/access/rig.h"
#include "tests/support/test_kafka_asks.h"

#define SECRET "user-secret"
#define NONCE "fyko"

static struct rj_test_broker *broker;
static struct rj_test_peer *admin;
static struct rj_test_kafka *client;

static int start(void **state)
{
    (void)state;
    broker = rj_rig_create("id id w");
    rj_test_kafka_listen(broker);
    rj_test_broker_start(broker);
    admin = rj_test_connect(broker);
    rj_rig_add_account(admin, "user");
    client = rj_test_kafka_connect(broker);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    rj_test_kafka_destroy(client);
    rj_test_broker_destroy(broker);
    return 0;
}

static void reconnect(void)
{
    rj_test_kafka_destroy(client);
    client = rj_test_kafka_connect(broker);
}

static bool is_logged_in(void)
{
    return rj_test_find_coordinator(client, 0) == 1;
}

/* Gives the answer as text, or NULL after a refusal. */
static const char *exchange(bool bare, struct rj_slice token)
{
    static char text[512];
    struct rj_slice answer;
    if (bare) {
        rj_builder_be32(&client->unsent, (uint32_t)token.len);
        rj_builder_put(&client->unsent, token);
        rj_test_kafka_send(client);
        rj_test_broker_run_for(broker, 200);
        if (!rj_test_kafka_has_response(client)) {
            return NULL;
        }
        answer = rj_slice_after(rj_test_client_received(client->peer->client), 4);
    } else if (rj_test_authenticate(client, token, &answer) != RJ_KAFKA_OK) {
        return NULL;
    }
    (void)snprintf(text, sizeof text, "%.*s", RJ_SLICE_ARGS(answer));
    rj_test_client_consume(client->peer->client, bare ? 4 + answer.len : 0);
    return text;
}

struct attempt {
    bool sha_512;
    bool bare;
    const char *name;
    const char *secret;
    const char *before_nonce;
};

static void sign(const EVP_MD *hash, const uint8_t *key, const char *text, uint8_t *out)
{
    assert_non_null(
        HMAC(hash, key, EVP_MD_get_size(hash), (const uint8_t *)text, strlen(text), out, NULL));
}

/* The client's side of RFC 5802. */
static bool scram(struct attempt attempt)
{
    const EVP_MD *hash = attempt.sha_512 ? EVP_sha512() : EVP_sha256();
    int bytes = EVP_MD_get_size(hash);
    reconnect();
    assert_int_equal(rj_test_handshake(client, !attempt.bare,
                                       attempt.sha_512 ? "SCRAM-SHA-512" : "SCRAM-SHA-256"),
                     RJ_KAFKA_OK);
    char first[64];
    char nonce[128];
    char encoded[128];
    (void)snprintf(first, sizeof first, "n,,n=%s,r=" NONCE, attempt.name);
    const char *challenge = exchange(attempt.bare, rj_slice_of_text(first));
    assert_non_null(challenge);
    assert_int_equal(sscanf(challenge, "r=%127[^,],s=%24[^,],i=4096", nonce, encoded), 2);
    char final[512];
    char transcript[2048];
    int said = snprintf(final, sizeof final, "c=biws,r=%s%s", attempt.before_nonce, nonce);
    (void)snprintf(transcript, sizeof transcript, "%s,%s,%s", first + 3, challenge, final);

    uint8_t salt[18];
    uint8_t salted[EVP_MAX_MD_SIZE];
    uint8_t key[EVP_MAX_MD_SIZE];
    uint8_t stored[EVP_MAX_MD_SIZE];
    uint8_t proof[EVP_MAX_MD_SIZE];
    assert_int_equal(EVP_DecodeBlock(salt, (uint8_t *)encoded, 24), sizeof salt);
    assert_true(PKCS5_PBKDF2_HMAC(attempt.secret, -1, salt, 16, 4096, hash, bytes, salted));
    sign(hash, salted, "Client Key", key);
    assert_true(EVP_Digest(key, (size_t)bytes, stored, NULL, hash, NULL));
    sign(hash, stored, transcript, proof);
    for (int i = 0; i < bytes; i++) {
        proof[i] ^= key[i];
    }
    (void)EVP_EncodeBlock((uint8_t *)encoded, proof, bytes);
    (void)snprintf(final + said, sizeof final - (size_t)said, ",p=%s", encoded);
    const char *verifier = exchange(attempt.bare, rj_slice_of_text(final));
    if (verifier != NULL) {
        sign(hash, salted, "Server Key", key);
        sign(hash, key, transcript, proof);
        (void)EVP_EncodeBlock((uint8_t *)encoded, proof, bytes);
        assert_string_equal(verifier + strlen("v="), encoded);
    }
    assert_int_equal(is_logged_in(), verifier != NULL);
    return verifier != NULL;
}

static void scram_admits_only_the_secret_with_this_nonce(void **state)
{
    (void)state;
    for (unsigned way = 0; way < 4; way++) {
        assert_true(scram((struct attempt){way & 1, way & 2, "user", SECRET, ""}));
        assert_false(scram((struct attempt){way & 1, way & 2, "user", "a guess", ""}));
    }
    assert_true(scram((struct attempt){false, false, "user", SECRET, NONCE}));
    assert_false(scram((struct attempt){false, false, "user", SECRET, "other"}));
    assert_false(scram((struct attempt){false, false, "stranger", SECRET, ""}));
}

static void plain_works_in_every_version(void **state)
{
    (void)state;
    for (rj_test_kafka_version = 0; rj_test_kafka_version <= 2; rj_test_kafka_version++) {
        reconnect();
        assert_int_equal(rj_test_log_in(client, "user", SECRET), RJ_KAFKA_OK);
        assert_true(is_logged_in());
    }
    reconnect();
    assert_int_equal(rj_test_handshake(client, 0, "PLAIN"), RJ_KAFKA_OK);
    assert_string_equal(exchange(true, RJ_LITERAL("user\0user\0" SECRET)), "");
    assert_true(is_logged_in());
}

static void a_wrong_step_ends_the_connection(void **state)
{
    (void)state;
    reconnect();
    assert_int_equal(rj_test_log_in(client, "user", "a guess"),
                     RJ_KAFKA_SASL_AUTHENTICATION_FAILED);
    assert_int_equal(rj_test_log_in(client, "user", SECRET), RJ_TEST_CLOSED);
    reconnect();
    assert_int_equal(rj_test_handshake(client, 1, "GSSAPI"), RJ_KAFKA_UNSUPPORTED_SASL_MECHANISM);
    reconnect();
    assert_int_equal(
        rj_test_authenticate(client, RJ_LITERAL("\0user\0" SECRET), &(struct rj_slice){0}),
        RJ_KAFKA_ILLEGAL_SASL_STATE);
    reconnect();
    assert_int_equal(rj_test_handshake(client, 1, "PLAIN"), RJ_KAFKA_OK);
    assert_null(exchange(false, RJ_LITERAL("admin\0user\0" SECRET)));
    reconnect();
    assert_int_equal(rj_test_log_in(client, "user", SECRET), RJ_KAFKA_OK);
    assert_int_equal(rj_test_handshake(client, 1, "PLAIN"), RJ_KAFKA_ILLEGAL_SASL_STATE);

    static const char *const firsts[] = {"",
                                         "p=tls-unique,,n=user,r=a",
                                         "n,a=admin,n=user,r=a",
                                         "n,,n=us=er,r=a",
                                         "n,,m=x,n=user,r=a",
                                         "n,,n=user,r=a"};
    for (size_t i = 0; i < RJ_COUNT_OF(firsts); i++) {
        reconnect();
        assert_int_equal(rj_test_handshake(client, 1, "SCRAM-SHA-256"), RJ_KAFKA_OK);
        assert_int_equal(exchange(false, rj_slice_of_text(firsts[i])) != NULL,
                         i + 1 == RJ_COUNT_OF(firsts));
        assert_false(is_logged_in());
    }
}

static void a_list_shows_only_the_groups_of_the_account(void **state)
{
    (void)state;
    reconnect();
    assert_int_equal(rj_test_log_in(client, RJ_RIG_ADMIN, RJ_RIG_ADMIN "-secret"), RJ_KAFKA_OK);
    assert_int_equal(rj_test_join(&(struct rj_test_member){client, .group = "shop.a b"}),
                     RJ_KAFKA_OK);
    assert_int_equal(rj_test_join(&(struct rj_test_member){client, .group = "bank"}), RJ_KAFKA_OK);
    rj_rig_allow(admin, "user", "Group:kafka.shop.*", RJ_MAY_SUB);
    rj_rig_allow(admin, "user", "Group:bank", RJ_MAY_SUB);
    reconnect();
    assert_int_equal(rj_test_log_in(client, "user", SECRET), RJ_KAFKA_OK);
    assert_int_equal(rj_test_list_groups(client, NULL, NULL), 1);
    assert_int_equal(rj_test_list_groups(client, NULL, "shop.a b"), 1);
}

static void a_batch_over_the_rate_is_refused_with_the_time_to_wait(void **state)
{
    (void)state;
    (void)rj_rig_ask(admin, RJ_RIG_ADMIN, rj_java_create_topic("Metered", 1));
    rj_rig_add_account(admin, "shop");
    rj_rig_allow(admin, "shop", "Topic:Metered", RJ_MAY_PUB);
    rj_rig_update(admin, "shop", "'messagesPerSecond':10");
    reconnect();
    assert_int_equal(rj_test_log_in(client, "shop", "shop-secret"), RJ_KAFKA_OK);
    static const int16_t errors[] = {RJ_KAFKA_OK, RJ_KAFKA_REQUEST_TIMED_OUT, RJ_KAFKA_OK};
    static const int64_t offsets[] = {0, -1, 50};
    for (size_t i = 0; i < RJ_COUNT_OF(errors); i++) {
        struct rj_kafka_produce_response response;
        struct rj_kafka_produced_topic topic;
        struct rj_kafka_produced_partition partition;
        rj_test_kafka_produce(client, "Metered", 1, (struct rj_test_batch){.count = 50});
        assert_true(RJ_TEST_KAFKA_AWAIT(client, produce_response, &response));
        assert_true(RJ_KAFKA_NEXT(&response.topics, produced_topic, &topic));
        assert_true(RJ_KAFKA_NEXT(&topic.partitions, produced_partition, &partition));
        assert_int_equal(partition.error, errors[i]);
        assert_int_equal(partition.base_offset, offsets[i]);
        assert_in_range(response.throttle_ms, i == 1 ? 3000 : 0, i == 1 ? 5000 : 0);
        rj_test_broker_skip(broker, (uint64_t)response.throttle_ms);
    }
    assert_int_equal(rj_rig_refusals(broker, "rate"), 1);
}

static void a_large_frame_is_taken_only_after_the_login(void **state)
{
    (void)state;
    for (int logs_in = 0; logs_in <= 1; logs_in++) {
        reconnect();
        if (logs_in) {
            assert_int_equal(rj_test_log_in(client, "user", SECRET), RJ_KAFKA_OK);
        }
        rj_builder_be32(&client->unsent, 64 * RJ_KIB);
        rj_test_kafka_send(client);
        rj_test_broker_settle(broker);
        assert_int_equal(rj_test_client_is_closed(client->peer->client), !logs_in);
    }
    rj_test_client_break(client->peer->client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scram_admits_only_the_secret_with_this_nonce),
        cmocka_unit_test(plain_works_in_every_version),
        cmocka_unit_test(a_wrong_step_ends_the_connection),
        cmocka_unit_test(a_list_shows_only_the_groups_of_the_account),
        cmocka_unit_test(a_batch_over_the_rate_is_refused_with_the_time_to_wait),
        cmocka_unit_test(a_large_frame_is_taken_only_after_the_login),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
