/* What the web transport's tests say and expect. The rig is each test's state. */
#pragma once
#include "tests/dataplane/web/rig.h"
#include "tests/support/test.h"

#define WEB_TEST(name) cmocka_unit_test_setup_teardown(name, web_setup, web_teardown)
#define HEAD(method, path) method " " path " HTTP/1.1\r\nHost: localhost:15674\r\n"

static inline int web_setup(void **state)
{
    *state = web_rig_create();
    return 0;
}

static inline int web_teardown(void **state)
{
    web_rig_destroy(*state);
    return 0;
}

#define say(rig, client, text) \
    (rj_test_client_send(client, RJ_LITERAL(text), 0), web_rig_settle(rig))

/* Consumes what the client has received up to the end of `part`, if that is there. */
static inline bool hears(struct rj_test_client *client, struct rj_slice part)
{
    struct rj_slice all = rj_test_client_received(client);
    const uint8_t *at = all.len > 0 ? memmem(all.data, all.len, part.data, part.len) : NULL;
    if (at != NULL) {
        rj_test_client_consume(client, (size_t)(at - all.data) + part.len);
    }
    return at != NULL;
}

#define assert_hears(client, text)                                    \
    do {                                                              \
        if (!hears(client, RJ_LITERAL(text))) {                       \
            fail_msg("expected %s in \"%.*s\"", #text,                \
                     RJ_SLICE_ARGS(rj_test_client_received(client))); \
        }                                                             \
    } while (0)

#define assert_got(user, text) \
    assert_true(rj_slice_equal(rj_builder_slice(&(user)->received), RJ_LITERAL(text)))
