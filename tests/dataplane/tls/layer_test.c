/* The TLS layer between a test transport and a user that echoes, against OpenSSL as the client. */
#include "dataplane/tls/layer.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/base/random.h"
#include "codec/base/tls.h"
#include "codec/client/tls.h"
#include "dataplane/io/io.h"
#include "dataplane/tls/records.h"
#include "tests/support/test.h"
#include "tests/support/test_reports.h"
#include "tests/support/test_transport.h"

enum {
    PATH_BYTES = 32,
    PORT = 443,
    USERS = 3
};

struct user {
    struct rj_stream stream;
    struct rig *rig;
    struct rj_test_client *client;
    SSL *ssl;
    struct rj_builder echo;
    struct rj_input *kept;
    size_t sent_bytes;
    enum rj_err end;
    bool keeps_input;
    bool ended;
    bool closing;
    bool closed;
};

struct rig {
    struct rj_tls_identity *identity;
    struct rj_tls_listener listener;
    struct rj_transport *tls;
    struct rj_pool *pool;
    SSL_CTX *client_context;
    struct rj_stream_events events;
    uint64_t now_ns;
    unsigned connected;
    unsigned adopted;
    struct user users[USERS];
};

static struct user *user_of(struct rj_stream *stream)
{
    return RJ_CONTAINER_OF(stream, struct user, stream);
}

static void on_received(struct rj_stream *stream, struct rj_input *input)
{
    struct user *user = user_of(stream);
    memcpy(rj_output_reserve(&stream->output, user->rig->pool, input->bytes), input->data,
           input->bytes);
    rj_output_commit(&stream->output, input->bytes);
    user->rig->tls->flush(user->rig->tls, stream);
    if (user->keeps_input) {
        input->next = user->kept;
        user->kept = input;
    } else {
        rj_input_release(input);
    }
}

static void on_sent(struct rj_stream *stream, size_t bytes)
{
    user_of(stream)->sent_bytes += bytes;
}

static void on_ended(struct rj_stream *stream, enum rj_err err)
{
    user_of(stream)->ended = true;
    user_of(stream)->end = err;
}

static void on_closed(struct rj_stream *stream)
{
    user_of(stream)->closed = true;
    rj_output_consume(&stream->output, stream->output.bytes);
}

static void on_incoming(void *context, const struct rj_incoming *incoming)
{
    static const struct rj_stream_events events = {
        .received = on_received, .sent = on_sent, .ended = on_ended, .closed = on_closed};
    struct rig *rig = context;
    struct rj_stream *stream = &rig->users[rig->adopted++].stream;
    stream->events = &events;
    assert_int_equal(rig->tls->adopt(rig->tls, incoming, stream), RJ_OK);
}

static void set_name(X509_NAME *name, const char *text)
{
    assert_true(
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)text, -1, -1, 0));
}

/* A new key and a certificate of `subject` from "authority", signed by that key. The file lasts as
 * long as the BIO. */
static BIO *make_pem(const char *subject, char path[PATH_BYTES])
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    set_name(X509_get_subject_name(certificate), subject);
    set_name(X509_get_issuer_name(certificate), "authority");
    assert_non_null(X509_gmtime_adj(X509_getm_notBefore(certificate), 0));
    assert_non_null(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    assert_true(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()));
    int fd = memfd_create("pem", 0);
    BIO *file = BIO_new_fd(fd, BIO_CLOSE);
    assert_true(fchmod(fd, 0600) == 0 && PEM_write_bio_X509(file, certificate) &&
                PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    (void)snprintf(path, PATH_BYTES, "/proc/self/fd/%d", fd);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return file;
}

static struct rj_tls_identity *self_signed_identity(void)
{
    char path[PATH_BYTES];
    BIO *file = make_pem("broker", path);
    struct rj_tls_identity *identity = NULL;
    assert_int_equal(rj_tls_identity_create(&(struct rj_tls_files){path, path, NULL}, &identity),
                     RJ_OK);
    BIO_free(file);
    return identity;
}

static int setup(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    rj_test_capture_reports();
    rig->identity = self_signed_identity();
    rig->client_context = SSL_CTX_new(TLS_client_method());
    rig->events = rj_io_events;
    rig->events.incoming = on_incoming;
    struct rj_transport *below = rj_test_transport_create(&rig->events, rig);
    rig->listener = (struct rj_tls_listener){below, RJ_TLS_REQUIRED};
    struct rj_listen_options options = {.address = {.ip_bytes = 4, .port = PORT}};
    return below->listen(below, &options) || rj_pool_create(RJ_MIB, &rig->pool) ||
           rj_tls_layer_create(rig->identity, &rig->listener, rig->pool, RJ_MIB, &rig->tls);
}

static void turn(struct rig *rig)
{
    struct rj_transport *below = rig->listener.transport;
    (void)below->step(below, rig->now_ns);
    (void)rig->tls->step(rig->tls, rig->now_ns);
    below->finish_turn(below);
}

static void settle(struct rig *rig)
{
    struct rj_transport *below = rig->listener.transport;
    do {
        turn(rig);
    } while (rj_min(below->prepare_sleep(below, rig->now_ns),
                    rig->tls->prepare_sleep(rig->tls, rig->now_ns)) <= rig->now_ns);
}

static void close_user(struct user *user)
{
    user->closing = true;
    user->rig->tls->close(user->rig->tls, &user->stream);
}

static void release_kept(struct user *user)
{
    for (struct rj_input *input; (input = user->kept) != NULL; rj_input_release(input)) {
        user->kept = input->next;
    }
}

static int teardown(void **state)
{
    struct rig *rig = *state;
    for (struct user *user = rig->users; user < rig->users + rig->adopted; user++) {
        release_kept(user);
        if (!user->closing) {
            close_user(user);
        }
        rig->now_ns += RJ_NS_PER_S;
        settle(rig);
        assert_true(user->closed);
        SSL_free(user->ssl);
        rj_builder_fini(&user->echo);
    }
    assert_int_equal(rj_pool_used_bytes(rig->pool), 0);
    rig->listener.transport->destroy(rig->listener.transport);
    rig->tls->destroy(rig->tls);
    rj_pool_destroy(rig->pool);
    rj_tls_identity_destroy(rig->identity);
    SSL_CTX_free(rig->client_context);
    free(rig);
    return 0;
}

static struct user *connect_user(struct rig *rig)
{
    struct user *user = &rig->users[rig->connected++];
    *user = (struct user){
        .rig = rig,
        .client = rj_test_client_connect(rig->listener.transport, PORT, "10.0.0.1:1000"),
        .ssl = SSL_new(rig->client_context),
        .echo = rj_builder_growing(),
    };
    SSL_set_bio(user->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(user->ssl);
    return user;
}

/* The client takes in what has arrived, and goes on with its handshake or reads. */
static void listen_once(struct user *user)
{
    struct rj_slice arrived = rj_test_client_received(user->client);
    if (arrived.len > 0) {
        assert_true(BIO_write(SSL_get_rbio(user->ssl), arrived.data, (int)arrived.len) > 0);
        rj_test_client_consume(user->client, arrived.len);
    }
    uint8_t piece[16384];
    for (size_t bytes = 0; SSL_read_ex(user->ssl, piece, sizeof piece, &bytes) == 1;) {
        rj_builder_put(&user->echo, rj_slice_of(piece, bytes));
    }
}

static void transmit(struct user *user, size_t piece_bytes)
{
    char *data = NULL;
    long bytes = BIO_get_mem_data(SSL_get_wbio(user->ssl), &data);
    if (bytes > 0) {
        rj_test_client_send(user->client, rj_slice_of(data, (size_t)bytes), piece_bytes);
        assert_int_equal(BIO_reset(SSL_get_wbio(user->ssl)), 1);
    }
}

/* Until the client may write. Its last flight then goes out together with what it writes. */
static struct user *shake_hands(struct rig *rig, size_t piece_bytes)
{
    struct user *user = connect_user(rig);
    for (listen_once(user); !SSL_is_init_finished(user->ssl); listen_once(user)) {
        assert_false(user->ended);
        transmit(user, piece_bytes);
        settle(rig);
    }
    return user;
}

static void say(struct user *user, struct rj_slice text)
{
    assert_int_equal(SSL_write(user->ssl, text.data, (int)text.len), text.len);
}

static void bytes_come_back_however_records_and_inputs_are_cut(void **state)
{
    struct rig *rig = *state;
    static uint8_t text[400000];
    for (uint64_t seed = 0; seed < USERS; seed++) {
        struct rj_random random = {seed};
        SSL_CTX_set_max_proto_version(rig->client_context, seed == 1 ? TLS1_2_VERSION : 0);
        struct user *user = shake_hands(rig, 1 + seed * 97);
        for (size_t i = 0; i < sizeof text; i++) {
            text[i] = (uint8_t)rj_random_next(&random);
        }
        for (size_t at = 0, bytes = 0; at < sizeof text; at += bytes) {
            bytes = 1 + rj_random_below(&random, UINT64_C(1) << rj_random_below(&random, 17));
            bytes = rj_min(bytes, sizeof text - at);
            say(user, rj_slice_of(text + at, bytes));
            if (rj_random_below(&random, 3) == 0) {
                transmit(user, 3 + rj_random_below(&random, 1 << rj_random_below(&random, 16)));
                turn(rig);
            }
        }
        transmit(user, 0);
        settle(rig);
        listen_once(user);
        assert_int_equal(user->echo.len, sizeof text);
        assert_memory_equal(user->echo.data, text, sizeof text);
        assert_int_equal(user->sent_bytes, sizeof text);
    }
}

/* The client takes in all that is on the wire, and gives what it has to say as the feed. */
static void exchange(SSL *client, struct rj_tls_records *records, struct rj_builder *heard)
{
    static uint8_t said[4096];
    for (struct iovec piece; rj_output_peek(records->wire, 0, RJ_MIB, &piece, 1) > 0;) {
        assert_true(BIO_write(SSL_get_rbio(client), piece.iov_base, (int)piece.iov_len) > 0);
        rj_output_consume(records->wire, piece.iov_len);
    }
    size_t bytes = 0;
    while (SSL_read_ex(client, said, sizeof said, &bytes) == 1) {
        rj_builder_put(heard, rj_slice_of(said, bytes));
    }
    (void)BIO_read_ex(SSL_get_wbio(client), said, sizeof said, &bytes);
    records->feed = rj_slice_of(said, bytes);
}

static void count_key_update(int writes, int version, int type, const void *data, size_t bytes,
                             SSL *ssl, void *count)
{
    (void)version;
    (void)bytes;
    (void)ssl;
    *(unsigned *)count +=
        !writes && type == SSL3_RT_HANDSHAKE && *(const uint8_t *)data == SSL3_MT_KEY_UPDATE;
}

static void a_worn_key_is_changed_if_the_version_can(void **state)
{
    struct rig *rig = *state;
    BIO_METHOD *method = rj_tls_records_method_create();
    for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
        struct rj_tls_records records = {.wire = &(struct rj_output){0}, .pool = rig->pool};
        struct rj_builder heard = rj_builder_growing();
        unsigned updates = 0;
        SSL *client = SSL_new(rig->client_context);
        assert_int_equal(SSL_set_max_proto_version(client, version), 1);
        SSL_set_bio(client, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        SSL_set_connect_state(client);
        SSL_set_msg_callback(client, count_key_update);
        (void)SSL_set_msg_callback_arg(client, &updates);
        const char *why = NULL;
        exchange(client, &records, &heard);
        assert_int_equal(rj_tls_records_shake(&records, rig->identity, method, &why), RJ_ERR_WAIT);
        exchange(client, &records, &heard);
        assert_int_equal(rj_tls_records_shake(&records, rig->identity, method, &why), RJ_OK);

        records.worn_bytes = RJ_TLS_BYTES_PER_KEY - 1;
        for (int i = 0; i < 3; i++) {
            assert_true(rj_tls_records_seal(&records, RJ_LITERAL("ab")));
        }
        exchange(client, &records, &heard);
        assert_true(rj_slice_equal(rj_builder_slice(&heard), RJ_LITERAL("ababab")));
        assert_int_equal(updates, version == TLS1_3_VERSION);
        SSL_free(client);
        rj_builder_fini(&heard);
        rj_tls_records_fini(&records);
    }
    rj_tls_records_method_destroy(method);
}

static void output_stays_with_the_user_while_the_peer_does_not_read(void **state)
{
    struct rig *rig = *state;
    static const uint8_t text[4 * RJ_MIB];
    struct user *user = shake_hands(rig, 0);
    rj_test_client_set_window(user->client, 0);
    say(user, rj_slice_of(text, sizeof text));
    transmit(user, 65536);
    settle(rig);
    assert_int_equal(user->stream.output.bytes, sizeof text);
    assert_in_range(rj_pool_used_bytes(rig->pool), sizeof text, sizeof text + 2 * RJ_MIB);

    rj_test_client_set_window(user->client, SIZE_MAX);
    settle(rig);
    listen_once(user);
    assert_int_equal(user->echo.len, sizeof text);
    assert_int_equal(user->stream.output.bytes, 0);
}

static void unread_plaintext_holds_the_sender_back(void **state)
{
    struct rig *rig = *state;
    struct user *user = shake_hands(rig, 0);
    transmit(user, 0);
    settle(rig);
    user->keeps_input = true;
    rj_test_transport_limit_inputs(rig->listener.transport, 4);
    for (int i = 0; i < 10; i++) {
        say(user, RJ_LITERAL("x"));
        transmit(user, 0);
        settle(rig);
    }
    listen_once(user);
    assert_int_equal(user->echo.len, 4);

    user->keeps_input = false;
    release_kept(user);
    settle(rig);
    listen_once(user);
    assert_int_equal(user->echo.len, 10);
}

static void a_turn_takes_one_handshake(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < USERS; i++) {
        struct user *user = connect_user(rig);
        listen_once(user);
        transmit(user, 0);
    }
    for (unsigned answered = 0; answered < USERS;) {
        unsigned before = answered;
        turn(rig);
        answered = 0;
        for (int i = 0; i < USERS; i++) {
            answered += rj_test_client_received(rig->users[i].client).len > 0;
        }
        assert_in_range(answered, before, before + 1);
    }
}

static void the_end_of_input_follows_data_that_came_with_the_handshake(void **state)
{
    struct rig *rig = *state;
    struct user *user = shake_hands(rig, 0);
    say(user, RJ_LITERAL("last words"));
    transmit(user, 0);
    rj_test_client_half_close(user->client);
    settle(rig);
    assert_true(user->ended);
    assert_int_equal(user->end, RJ_OK);

    close_user(user);
    settle(rig);
    listen_once(user);
    assert_true(rj_slice_equal(rj_builder_slice(&user->echo), RJ_LITERAL("last words")));
    assert_true(user->closed && SSL_get_shutdown(user->ssl) == SSL_RECEIVED_SHUTDOWN);
}

static void a_changed_record_is_not_delivered(void **state)
{
    struct rig *rig = *state;
    struct user *user = shake_hands(rig, 0);
    say(user, RJ_LITERAL("intact"));
    say(user, RJ_LITERAL("changed"));
    char *data = NULL;
    long bytes = BIO_get_mem_data(SSL_get_wbio(user->ssl), &data);
    data[bytes - 20] ^= 1;
    transmit(user, 0);
    settle(rig);
    assert_int_equal(user->end, RJ_ERR_DENIED);
    assert_int_equal(user->stream.output.bytes + user->sent_bytes, strlen("intact"));
}

static void a_close_does_not_wait_long_for_a_peer_that_does_not_read(void **state)
{
    struct rig *rig = *state;
    struct user *user = shake_hands(rig, 0);
    transmit(user, 0);
    settle(rig);
    rj_test_client_set_window(user->client, 0);
    close_user(user);
    settle(rig);
    assert_false(user->closed);
    rig->now_ns = rig->tls->prepare_sleep(rig->tls, rig->now_ns);
    assert_in_range(rig->now_ns, 1, RJ_NS_PER_S);
    settle(rig);
    assert_true(user->closed);
}

static void our_client_blames_a_certificate_from_another_authority_of_the_same_name(void **state)
{
    struct rig *rig = *state;
    char path[PATH_BYTES];
    char problem[RJ_TLS_PROBLEM_BYTES];
    BIO *file = make_pem("authority", path);
    struct rj_trust *trust = rj_trust_create(&(struct rj_trust_terms){.authority = path}, problem);
    assert_non_null(trust);
    struct rj_builder hello = rj_builder_growing();
    struct rj_cipher *cipher = rj_cipher_create(trust, "broker", &hello);
    struct rj_test_client *client = connect_user(rig)->client;
    rj_test_client_send(client, rj_builder_slice(&hello), 0);
    settle(rig);

    struct rj_frames plain = {0};
    assert_int_equal(rj_cipher_unseal(cipher, rj_test_client_received(client), &plain),
                     RJ_ERR_DENIED);
    assert_string_equal(rj_cipher_problem(cipher),
                        "its certificate is not trusted: certificate signature failure");
    assert_int_equal(ERR_peek_error(), 0);
    rj_frames_fini(&plain);
    rj_cipher_destroy(cipher);
    rj_builder_fini(&hello);
    rj_trust_destroy(trust);
    BIO_free(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
        TEST(bytes_come_back_however_records_and_inputs_are_cut),
        TEST(a_worn_key_is_changed_if_the_version_can),
        TEST(output_stays_with_the_user_while_the_peer_does_not_read),
        TEST(unread_plaintext_holds_the_sender_back),
        TEST(a_turn_takes_one_handshake),
        TEST(the_end_of_input_follows_data_that_came_with_the_handshake),
        TEST(a_changed_record_is_not_delivered),
        TEST(a_close_does_not_wait_long_for_a_peer_that_does_not_read),
        TEST(our_client_blames_a_certificate_from_another_authority_of_the_same_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
