/* STOMP, through a whole broker. The input is frames, with NULs between them. One that starts with
 * `~` comes from a second client, and a lone `+` lets time pass. */
#include "codec/stomp/destination.h"
#include "codec/stomp/mapping.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_stomp.h"

/* Whatever properties another protocol has stored, the headers stay within their frame. */
static void try_as_text(struct rj_slice text)
{
    struct rj_builder lines = rj_builder_growing();
    rj_stomp_put_user_headers(&lines, text);
    RJ_ASSERT(lines.len <= 2 * text.len + RJ_STOMP_RENAMING_BYTES);
    RJ_ASSERT(lines.len == 0 || (memchr(lines.data, '\0', lines.len) == NULL &&
                                 memmem(lines.data, lines.len, "\n\n", 2) == NULL));
    rj_builder_fini(&lines);

    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    struct rj_slice pattern = rj_slice_cut(&text, ' ');
    (void)rj_stomp_name_from_topic(pattern, memory);
    RJ_ASSERT(rj_stomp_pattern_matches(pattern, pattern));
    (void)rj_stomp_pattern_matches(pattern, rj_slice_cut(&text, ' '));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_slice rest = rj_slice_of(data, size);
    try_as_text(rj_slice_of(data, rj_min(size, RJ_STOMP_NAME_BYTES)));

    struct rj_test_broker *broker = rj_test_broker_create(size, size % 2 ? "idw" : "id dw");
    rj_test_stomp_listen(broker);
    rj_test_broker_start(broker);
    struct rj_test_peer *peers[] = {rj_test_stomp_connect(broker, ""), rj_test_stomp_dial(broker)};
    while (rest.len > 0) {
        struct rj_slice frame = rj_slice_cut(&rest, '\0');
        bool second = rj_slice_starts_with(frame, RJ_LITERAL("~"));
        struct rj_test_peer *peer = peers[second];
        if (rj_slice_equal(frame, RJ_LITERAL("+"))) {
            rj_test_broker_run_for(broker, 1000);
        } else if (!rj_test_client_is_closed(peer->client)) {
            rj_test_client_send(peer->client, rj_slice_after(frame, second), size % 3 * 9);
            rj_test_client_send(peer->client, RJ_LITERAL("\0"), 0);
        }
        /* It asserts that what the broker sends is well formed. */
        while (rj_test_stomp_take(peer).len > 0) {
        }
    }
    rj_test_broker_destroy(broker);
    return 0;
}
