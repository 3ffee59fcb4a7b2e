/* Takes the input as each JSON body. What decodes must encode to valid JSON.
 *
 * An input that starts with a digit is a dialogue with a whole broker instead, which reaches the
 * fields and bodies that processors parse themselves. Each request is a line "CODE name=value ..."
 * and a line with its body. The code 0 answers the broker's next call. */
#include "codec/base/number.h"
#include "codec/rocketmq/assignment.h"
#include "codec/rocketmq/batch_ack.h"
#include "codec/rocketmq/heartbeat.h"
#include "codec/rocketmq/lock.h"
#include "codec/rocketmq/registration.h"
#include "codec/rocketmq/route.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_peer.h"

enum {
    MAX_REQUESTS = 12
};

static void finish(struct rj_json_document *doc, struct rj_builder *out)
{
    RJ_ASSERT((doc->err == RJ_OK) == (doc->problem[0] == '\0'));
    if (doc->err == RJ_OK) {
        rj_json_document_fini(doc);
        rj_json_document_init(doc, rj_builder_slice(out));
        RJ_ASSERT(doc->err == RJ_OK || doc->err == RJ_ERR_TOO_LARGE);
    }
    rj_json_document_fini(doc);
    rj_builder_fini(out);
}

static void read_pop_bodies(struct rj_slice body)
{
    struct rj_builder out = rj_builder_growing();
    struct rj_json_document doc;
    struct rj_mode_setting setting;
    if (rj_mode_setting_decode(&doc, body, &setting) == RJ_OK) {
        rj_mode_settings_encode(&out, &setting, 1);
    }
    finish(&doc, &out);

    struct rj_assignment_query query;
    if (rj_assignment_query_decode(&doc, body, &query) == RJ_OK) {
        struct rj_route_queues broker = {.read_count = (int32_t)(body.len % 7)};
        rj_assignment_encode(&out, &query, &setting, (struct rj_standing){body.len % 5, 4}, &broker,
                             1);
    }
    finish(&doc, &out);

    struct rj_batch_ack *acks = NULL;
    size_t count = 0;
    if (rj_batch_acks_decode(&doc, body, &acks, &count) == RJ_OK && count > 0) {
        for (uint64_t bit = 0; rj_batch_ack_next(&acks[0], &bit); bit++) {
            RJ_ASSERT(bit < acks[0].bits.len * 6);
        }
    }
    rj_json_document_fini(&doc);
}

static struct rj_test_request take_request(struct rj_slice *script)
{
    struct rj_slice fields = rj_slice_cut(script, '\n');
    struct rj_test_request request = {.body = rj_slice_cut(script, '\n')};
    (void)!rj_number_parse_i32(rj_slice_cut(&fields, ' '), &request.code);
    fields.len = rj_min(fields.len, sizeof request.fields - 1);
    (void)rj_slice_copy((uint8_t *)request.fields, fields);
    return request;
}

static void converse(struct rj_slice script)
{
    struct rj_test_broker *broker = rj_test_broker_create(1, "idw");
    broker->store_settings.sync = RJ_SYNC_INTERVAL;
    broker->store_settings.segment_bytes = broker->store_settings.buffer_bytes = RJ_MIB;
    broker->store_settings.cache_bytes = RJ_MIB;
    rj_test_broker_start(broker);
    struct rj_test_peer *client = rj_test_connect_to(broker, RJ_TEST_BROKER_PORT, "10.0.0.1:1");
    struct rj_test_peer *other = rj_test_connect_to(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.2:1");
    for (unsigned i = 0; i < MAX_REQUESTS && script.len > 0; i++) {
        struct rj_test_request request = take_request(&script);
        const struct rj_command *call = request.code == 0 ? rj_test_take_call(client) : NULL;
        if (call != NULL) {
            rj_test_answer(client, call, request);
        } else {
            (void)rj_test_post(client, request);
            (void)rj_test_post(other, request);
        }
        rj_test_broker_run_for(broker, 2);
    }
    /* This decodes every reply. */
    (void)rj_test_reply_count(client);
    (void)rj_test_reply_count(other);
    rj_test_broker_destroy(broker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_slice body = rj_slice_of(data, size);
    if (size > 0 && data[0] >= '0' && data[0] <= '9') {
        converse(body);
        return 0;
    }
    struct rj_builder out = rj_builder_growing();
    struct rj_json_document doc;

    read_pop_bodies(body);

    struct rj_heartbeat heartbeat;
    if (rj_heartbeat_decode(&doc, body, &heartbeat) == RJ_OK) {
        rj_heartbeat_encode(&out, &heartbeat);
    }
    finish(&doc, &out);

    struct rj_lock_body lock;
    if (rj_lock_body_decode(&doc, body, &lock) == RJ_OK) {
        rj_lock_reply_encode(&out, lock.queues, lock.queue_count);
    }
    finish(&doc, &out);

    struct rj_registration registration;
    if (rj_registration_decode(&doc, body, &registration) == RJ_OK) {
        rj_registration_encode(&out, &registration);
    }
    finish(&doc, &out);

    struct rj_topic_route route;
    if (rj_topic_route_decode(&doc, body, &route) == RJ_OK) {
        rj_topic_route_encode(&out, &route, true);
    }
    finish(&doc, &out);
    return 0;
}
