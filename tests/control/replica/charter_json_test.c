#include "control/replica/charter_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/base/random.h"
#include "tests/support/test.h"
#include "tests/support/test_settings.h"

#define DOOR "{\"listener\":\"remoting\",\"service\":\"broker\",\"broker\":\"10.0.0.1:10911\"}"
#define FOUR(item) item "," item "," item "," item

/* What version 1 holds. Running groups have it in etcd, so it must stay readable. */
static const char sample[] =
    "{\"version\":1,\"group\":\"00000000000000ab\",\"epoch\":7,\"leader\":\"ffffffffffffff01\","
    "\"successor\":\"0000000000000000\","
    "\"key\":\"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\","
    "\"seats\":[null,{\"name\":\"east\",\"id\":\"ffffffffffffff01\",\"link\":\"10.0.0.1:10912\","
    "\"in_sync\":true,\"doors\":[" DOOR "]},null,null,null,null,null]}";

static struct rj_charter charter;

static enum rj_err decode_changed(const char *old, const char *new)
{
    char text[4096];
    const char *at = strstr(sample, old);
    assert_non_null(at);
    (void)snprintf(text, sizeof text, "%.*s%s%s", (int)(at - sample), sample, new,
                   at + strlen(old));
    return rj_charter_decode(rj_slice_of_text(text), &charter);
}

static void make_name(struct rj_random *random, char *name, size_t bytes)
{
    static const char letters[] = "azAZ09-_.:[]";
    for (size_t len = 1 + rj_random_below(random, bytes - 1); len > 0; len--) {
        *name++ = letters[rj_random_below(random, strlen(letters))];
    }
}

static struct rj_address make_address(struct rj_random *random)
{
    struct rj_address address = {.port = (uint16_t)(1 + rj_random_below(random, UINT16_MAX)),
                                 .ip_bytes = rj_random_below(random, 2) ? 4 : 16};
    for (unsigned i = 0; i < address.ip_bytes; i++) {
        address.ip[i] = rj_random_below(random, 2) ? (uint8_t)rj_random_next(random) : 0;
    }
    address.ip[address.ip_bytes - 1] |= 1;
    return address;
}

static void make_whereabouts(struct rj_random *random, struct rj_whereabouts *at)
{
    make_name(random, at->name, sizeof at->name);
    at->link = make_address(random);
    at->door_count = (uint32_t)rj_random_below(random, RJ_MAX_LISTENERS + 1);
    for (struct rj_door *door = at->doors; door < at->doors + at->door_count; door++) {
        make_name(random, door->listener, RJ_LISTENER_NAME_BYTES);
        door->service = (uint16_t)rj_random_below(random, RJ_SERVICE_WEBSOCKET + 1);
        door->broker = make_address(random);
    }
}

static bool charter_comes_back(struct rj_random *random)
{
    struct rj_charter made;
    memset(&made, 0, sizeof made);
    made.group_id = rj_random_next(random);
    made.epoch = rj_random_next(random) >> 1;
    made.leader = rj_random_next(random);
    made.successor = rj_random_next(random);
    for (size_t i = 0; i < sizeof made.key; i++) {
        made.key[i] = (uint8_t)rj_random_next(random);
    }
    for (struct rj_seat *seat = made.seats; seat < made.seats + RJ_MAX_REPLICAS; seat++) {
        if (rj_random_below(random, 2)) {
            make_whereabouts(random, &seat->at);
            seat->id = rj_random_next(random);
            seat->in_sync = rj_random_below(random, 2);
        }
    }
    char *text = rj_charter_encode(&made);
    bool same = rj_charter_decode(rj_slice_of_text(text), &charter) == RJ_OK &&
                rj_slice_equal(rj_slice_of(&made, sizeof made), rj_slice_of(&charter, sizeof made));
    free(text);
    return same;
}

static bool presence_comes_back(struct rj_random *random)
{
    struct rj_presence made;
    struct rj_presence read;
    memset(&made, 0, sizeof made);
    make_whereabouts(random, &made.at);
    made.id = rj_random_next(random);
    made.group_id = rj_random_next(random);
    made.committed = rj_random_next(random);
    made.has_log = rj_random_below(random, 2);
    char *text = rj_presence_encode(&made);
    bool same = rj_presence_decode(rj_slice_of_text(text), &read) == RJ_OK &&
                rj_slice_equal(rj_slice_of(&made, sizeof made), rj_slice_of(&read, sizeof made));
    free(text);
    return same;
}

static void whatever_is_written_is_read_back(void **state)
{
    (void)state;
    uint64_t first = rj_test_setting("RJ_TEST_SEED", 1);
    for (uint64_t seed = first; seed < first + 100; seed++) {
        struct rj_random random = {seed};
        if (!charter_comes_back(&random) || !presence_comes_back(&random)) {
            fail_msg("RJ_TEST_SEED=%" PRIu64, seed);
        }
    }
}

static void version_1_is_read_and_written_as_it_stands(void **state)
{
    (void)state;
    assert_ok(rj_charter_decode(rj_slice_of_text(sample), &charter));
    assert_int_equal(charter.group_id, 0xab);
    assert_int_equal(charter.epoch, 7);
    assert_int_equal(charter.leader, UINT64_C(0xffffffffffffff01));
    assert_int_equal(charter.key[31], 31);
    assert_string_equal(charter.seats[1].at.name, "east");
    assert_true(charter.seats[1].in_sync);
    assert_int_equal(charter.seats[1].at.doors[0].broker.port, 10911);
    char *text = rj_charter_encode(&charter);
    assert_string_equal(text, sample);
    free(text);
}

static void a_later_release_may_add_to_a_version(void **state)
{
    (void)state;
    assert_ok(decode_changed("\"epoch\"", "\"rack\": [1],\r\n \"epoch\""));
    assert_ok(decode_changed(DOOR, "{\"service\":\"mqtt\"}," DOOR));
    assert_int_equal(charter.seats[1].at.door_count, 1);
    assert_int_equal(decode_changed("\"version\":1", "\"version\":2"), RJ_ERR_UNSUPPORTED);
}

static void a_damaged_charter_is_refused_whole(void **state)
{
    (void)state;
    static const struct rj_charter zeros;
    const char *const changes[][2] = {
        {"\"version\":1,", ""},
        {"\"epoch\":7", "\"epoch\":-1"},
        {"\"epoch\":7", "\"epoch\":7.0"},
        {"\"epoch\":7", "\"epoch\":99999999999999999999"},
        {"\"epoch\":7", "\"epoch\":7,\"epoch\":8"},
        {"00ab", "00ag"},
        {"00ab", "000ab"},
        {"1e1f", "1e"},
        {"[null,", "[null,null,"},
        {"[null,", "[0,"},
        {"east", ""},
        {"east", "east\\nwest"},
        {"east", "east\\u0000"},
        {"east", "0123456789012345678901234567890123456789012345678901234567890123"},
        {"remoting", "012345678901234567890123456789012"},
        {"10.0.0.1:10912", "10.0.0.1"},
        {"10.0.0.1:10911", "0.0.0.0:10911"},
        {"true", "1"},
        {DOOR, "null"},
        {DOOR, FOUR(FOUR(DOOR)) "," DOOR},
        {"null]}", "null]}{}"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(changes); i++) {
        if (decode_changed(changes[i][0], changes[i][1]) != RJ_ERR_MALFORMED) {
            fail_msg("%s in place of %s is not refused", changes[i][1], changes[i][0]);
        }
        assert_memory_equal(&charter, &zeros, sizeof zeros);
    }
    for (size_t len = 0; len < strlen(sample); len++) {
        assert_int_equal(rj_charter_decode(rj_slice_of(sample, len), &charter), RJ_ERR_MALFORMED);
    }
    static char deep[100000];
    memset(deep, '[', sizeof deep);
    assert_int_equal(rj_charter_decode(rj_slice_of(deep, sizeof deep), &charter), RJ_ERR_MALFORMED);
    assert_int_equal(rj_charter_decode(rj_slice_of(NULL, 0), &charter), RJ_ERR_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_is_written_is_read_back),
        cmocka_unit_test(version_1_is_read_and_written_as_it_stands),
        cmocka_unit_test(a_later_release_may_add_to_a_version),
        cmocka_unit_test(a_damaged_charter_is_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
