#include "tests/dataplane/web/rig.h"

#include <stdlib.h>

#include "codec/base/assert.h"
#include "dataplane/io/io.h"
#include "tests/support/test_reports.h"

#define PORT 15674

static struct web_user *user_of(struct rj_stream *stream)
{
    return RJ_CONTAINER_OF(stream, struct web_user, stream);
}

static void on_received(struct rj_stream *stream, struct rj_input *input)
{
    RJ_ASSERT(!user_of(stream)->closing && !user_of(stream)->ended);
    rj_builder_put(&user_of(stream)->received, rj_slice_of(input->data, input->bytes));
    rj_input_release(input);
}

static void on_sent(struct rj_stream *stream, size_t bytes)
{
    RJ_ASSERT(!user_of(stream)->closing && bytes > 0);
}

static void on_ended(struct rj_stream *stream, enum rj_err err)
{
    struct web_user *user = user_of(stream);
    RJ_ASSERT(!user->closing);
    user->ended = true;
    user->end = err;
    if (user->rig->closes_on_end) {
        web_user_close(user);
    }
}

static void on_closed(struct rj_stream *stream)
{
    struct web_user *user = user_of(stream);
    RJ_ASSERT(user->closing && !user->closed);
    user->closed = true;
    rj_output_consume(&stream->output, stream->output.bytes);
    rj_admission_leave(user->rig->admission, &user->remote);
}

static void on_offer(void *context, const struct rj_incoming *incoming)
{
    static const struct rj_stream_events events = {
        .received = on_received, .sent = on_sent, .ended = on_ended, .closed = on_closed};
    struct web_core *core = context;
    struct web_rig *rig = core->rig;
    struct rj_transport *transport = rj_web_transport(rig->webs[core->number]);
    if (rig->user_count == WEB_USERS) {
        transport->reject(transport, incoming);
        return;
    }
    struct web_user *user = &rig->users[rig->user_count++];
    *user = (struct web_user){
        .stream.events = &events,
        .rig = rig,
        .transport = transport,
        .remote = incoming->remote,
        .received = rj_builder_growing(),
    };
    enum rj_err err = transport->adopt(transport, incoming, &user->stream);
    RJ_ASSERT(err == RJ_OK);
}

static void on_incoming(void *context, const struct rj_incoming *incoming)
{
    struct web_core *core = context;
    if (rj_admission_enter(core->rig->admission, &incoming->remote) != RJ_ADMITTED) {
        core->below->reject(core->below, incoming);
        return;
    }
    enum rj_err err = rj_web_take(core->rig->webs[core->number], core->below, incoming);
    RJ_ASSERT(err == RJ_OK);
}

struct web_rig *web_rig_create(void)
{
    struct web_rig *rig = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *rig);
    *rig = (struct web_rig){.events = rj_io_events, .now_ns = RJ_NS_PER_S, .closes_on_end = true};
    rig->events.incoming = on_incoming;
    rj_test_capture_reports();
    bool made =
        rj_pool_create(32 * RJ_MIB, &rig->pool) == RJ_OK &&
        rj_admission_create(&(struct rj_admission_settings){.max_connections = WEB_MAX_CONNECTIONS},
                            &rig->admission) == RJ_OK;
    for (unsigned i = 0; made && i < WEB_CORES; i++) {
        struct web_core *core = &rig->cores[i];
        core->rig = rig;
        core->number = i;
        core->below = rj_test_transport_create(&rig->events, core);
        struct rj_web_host host = {&rig->settings, rig->webs, WEB_CORES,      i,        7,
                                   &core->bell,    rig->pool, rig->admission, on_offer, core};
        struct rj_listen_options options = {.address = {.ip_bytes = 4, .port = PORT}};
        made = rj_doorbell_init(&core->bell) == RJ_OK &&
               rj_web_create(&host, &rig->webs[i]) == RJ_OK &&
               core->below->listen(core->below, &options) == RJ_OK;
    }
    RJ_ASSERT(made);
    return rig;
}

/* When the next of them needs a turn. */
static uint64_t turn(struct web_rig *rig)
{
    uint64_t due_ns = RJ_NEVER;
    for (unsigned i = 0; i < WEB_CORES; i++) {
        struct rj_transport *below = rig->cores[i].below;
        struct rj_transport *web = rj_web_transport(rig->webs[i]);
        unsigned work = below->step(below, rig->now_ns) + web->step(web, rig->now_ns);
        below->finish_turn(below);
        due_ns = rj_min(due_ns, work > 0 ? 0 : below->prepare_sleep(below, rig->now_ns));
        due_ns = rj_min(due_ns, web->prepare_sleep(web, rig->now_ns));
    }
    return due_ns;
}

void web_rig_run_for(struct web_rig *rig, uint64_t ms)
{
    uint64_t end_ns = rig->now_ns + ms * RJ_NS_PER_MS;
    for (uint64_t due_ns; (due_ns = turn(rig)) <= end_ns;) {
        rig->now_ns = rj_max(rig->now_ns, due_ns);
    }
    rig->now_ns = end_ns;
}

void web_rig_settle(struct web_rig *rig)
{
    web_rig_run_for(rig, 0);
}

void web_rig_destroy(struct web_rig *rig)
{
    for (unsigned i = 0; i < WEB_CORES; i++) {
        rj_web_stop(rig->webs[i]);
    }
    for (unsigned i = 0; i < rig->user_count; i++) {
        web_user_close(&rig->users[i]);
    }
    web_rig_run_for(rig, 3000);
    for (unsigned i = 0; i < rig->user_count; i++) {
        RJ_ASSERT(rig->users[i].closed);
        rj_builder_fini(&rig->users[i].received);
    }
    for (unsigned i = 0; i < WEB_CORES; i++) {
        RJ_ASSERT(rj_web_is_empty(rig->webs[i]));
        rj_web_abandon(rig->webs[i]);
        rj_web_destroy(rig->webs[i]);
        rig->cores[i].below->destroy(rig->cores[i].below);
        rj_doorbell_fini(&rig->cores[i].bell);
    }
    RJ_ASSERT(rj_pool_used_bytes(rig->pool) == 0 && rj_admission_count(rig->admission) == 0);
    rj_admission_destroy(rig->admission);
    rj_pool_destroy(rig->pool);
    free(rig);
}

struct rj_test_client *web_rig_connect(struct web_rig *rig, unsigned core)
{
    return rj_test_client_connect(rig->cores[core].below, PORT, "10.0.0.1:1000");
}

void web_user_write(struct web_user *user, struct rj_slice frames, size_t block_bytes)
{
    while (frames.len > 0) {
        size_t bytes = rj_min(frames.len, block_bytes);
        struct rj_block *block = rj_pool_overdraw(user->rig->pool, bytes);
        block->end = (uint32_t)bytes;
        memcpy(block->data, frames.data, bytes);
        rj_output_link(&user->stream.output, block);
        frames = rj_slice_after(frames, bytes);
    }
    user->transport->flush(user->transport, &user->stream);
}

void web_user_close(struct web_user *user)
{
    if (!user->closing) {
        user->closing = true;
        user->transport->close(user->transport, &user->stream);
    }
}
