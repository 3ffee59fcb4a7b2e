/* HTTP, WebSocket and SockJS, through the web transport. The input is a series of steps, each a
 * byte that picks a client and an action, a byte that gives a length, and that many bytes. */
#include "codec/base/cursor.h"
#include "tests/dataplane/web/rig.h"
#include "tests/fuzz/fuzz.h"

#define CLIENTS 4

static void write_frame(struct web_user *user, struct rj_slice body, size_t block_bytes)
{
    struct rj_builder frame = rj_builder_growing();
    rj_builder_printf(&frame, "MESSAGE\ncontent-length:%zu\n\n", body.len);
    rj_builder_put(&frame, body);
    rj_builder_u8(&frame, 0);
    web_user_write(user, rj_builder_slice(&frame), block_bytes);
    rj_builder_fini(&frame);
}

static void act_as_user(struct web_user *user, unsigned action, struct rj_slice bytes)
{
    if (user->stream.state == NULL || user->closing) {
        return;
    }
    if (action == 0) {
        web_user_close(user);
    } else if (action == 1) {
        (bytes.len % 2 ? user->transport->pause : user->transport->resume)(user->transport,
                                                                           &user->stream);
    } else {
        write_frame(user, bytes, action == 2 ? 7 : SIZE_MAX);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct web_rig *rig = web_rig_create();
    struct rj_test_client *clients[CLIENTS] = {0};
    for (struct rj_cursor steps = rj_cursor_over(rj_slice_of(data, size)); size > 1;) {
        uint8_t choice = rj_cursor_u8(&steps);
        size_t count = rj_min(rj_cursor_u8(&steps), size - 2);
        struct rj_slice bytes = rj_cursor_take(&steps, count);
        size -= 2 + count;

        unsigned number = choice % CLIENTS;
        unsigned action = choice / CLIENTS % 16;
        struct rj_test_client **client = &clients[number];
        if (*client == NULL || rj_test_client_is_closed(*client)) {
            *client = web_rig_connect(rig, number % WEB_CORES);
        }
        if (action < 8) {
            rj_test_client_send(*client, bytes, action);
        } else if (action < 12) {
            act_as_user(&rig->users[number], action - 8, bytes);
        } else if (action == 12) {
            rj_test_client_set_window(*client, count % 2 ? 0 : SIZE_MAX);
        } else if (action == 13) {
            web_rig_run_for(rig, count * 250);
        } else {
            (action == 14 ? rj_test_client_half_close : rj_test_client_break)(*client);
            *client = NULL;
        }
        if (choice < 128) {
            web_rig_settle(rig);
        }
    }
    web_rig_settle(rig);
    web_rig_destroy(rig);
    return 0;
}
