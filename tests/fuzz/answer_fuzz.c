/* What a server sends to a client: a stream of frames, each read as every kind of answer. */
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/client/answers.h"
#include "codec/client/frames.h"
#include "codec/client/routing.h"
#include "tests/fuzz/fuzz.h"
#include "tools/libramjet/invoke.h"
#include "tools/libramjet/received.h"

static void read_route(struct rj_slice body)
{
    struct rj_routing *routing = NULL;
    if (rj_routing_decode(body, &routing) != RJ_OK) {
        return;
    }
    for (enum rj_queue_use use = RJ_READING; use <= RJ_WRITING; use++) {
        if (routing->queues[use] > 0) {
            int32_t id = 0;
            size_t index = rj_routing_index_of_key(body, routing->queues[use]);
            const struct rj_routing_broker *broker = rj_routing_queue(routing, use, index, &id);
            RJ_ASSERT(id < broker->queues[use] && rj_routing_find(routing, broker->name) != NULL);
        }
        rj_routing_borrow(routing);
    }
    free(routing);
}

static bool check_and_free(struct ramjet_received *message)
{
    if (message == NULL) {
        return false;
    }
    RJ_ASSERT(((const char *)message->body)[message->body_bytes] == '\0');
    for (size_t i = 0; i < message->property_count; i++) {
        RJ_ASSERT(ramjet_received_property(message, message->properties[i].name) != NULL);
    }
    ramjet_received_free(message);
    return true;
}

static void read_frame(const struct rj_command *frame)
{
    struct rj_slice body = rj_command_body(frame);
    struct rj_send_answer sent;
    struct rj_pull_answer pulled;
    struct rj_standing standing;
    struct rj_record record;
    struct rj_placement placement;
    int64_t offset = 0;
    RJ_ASSERT(rj_answer_send(frame, &sent) != RJ_OK || sent.offset_id.len <= 56);
    RJ_ASSERT(rj_answer_pull(frame, &pulled) != RJ_OK || pulled.next_offset >= 0);
    RJ_ASSERT(rj_answer_offset(frame, &offset) != RJ_OK || offset >= 0);
    RJ_ASSERT(rj_answer_standing(body, RJ_LITERAL("me"), &standing) != RJ_OK ||
              standing.rank <= standing.count);
    if (rj_answer_pushed(frame, &record, &placement) == RJ_OK) {
        (void)check_and_free(rj_received_create(&record, &placement, ""));
    }
    read_route(body);
    while (check_and_free(rj_received_take(&body, "broker"))) {
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_frames frames = {0};
    enum rj_err err = RJ_ERR_WAIT;
    for (size_t at = 0, room = 0; at < size && err == RJ_ERR_WAIT; at += room) {
        uint8_t *to = rj_frames_room(&frames, &room);
        room = rj_min(room, size - at);
        memcpy(to, data + at, room);
        rj_frames_fill(&frames, room);
        struct rj_command frame;
        while ((err = rj_frames_next(&frames, &frame)) == RJ_OK) {
            read_frame(&frame);
        }
    }
    rj_frames_fini(&frames);
    return 0;
}
