#include "control/hooks/bridge.h"

#include "dataplane/access/guard.h"

struct call {
    struct ramjet_hook_call shown;
    struct rj_plugin_counts *counts; /* Of the plug-in that is being called. */
};

struct reply {
    struct ramjet_hook_reply shown;
    const struct rj_request *req;
};

struct names {
    struct rj_subject subject;
    struct rj_builder *array; /* Of struct ramjet_hook_name. */
};

static struct ramjet_hook_bytes bytes_of(struct rj_slice slice)
{
    return (struct ramjet_hook_bytes){slice.len > 0 ? (const char *)slice.data : "", slice.len};
}

static void count(const struct ramjet_hook_call *shown, int counter, uint64_t amount)
{
    if (counter >= 0 && counter < RJ_PLUGIN_EVENTS) {
        rj_counter_add(&((const struct call *)shown)->counts->events[counter], amount);
    }
}

static struct rj_slice account_of(const struct rj_station *at, const struct rj_request *req)
{
    const struct rj_object *account =
        rj_guard_is_on(at) ? rj_access_account(at->plant->access, req->login) : NULL;
    return account != NULL ? account->is.name : RJ_LITERAL("");
}

static struct call call_of(const struct rj_station *at, const struct rj_request *req)
{
    const struct rj_peer *peer = req->peer;
    return (struct call){.shown = {
                             .protocol = peer->protocol->name,
                             .request = req->row->name,
                             .connection = peer->id,
                             .ip = peer->remote.ip,
                             .ip_size = peer->remote.ip_bytes,
                             .port = peer->remote.port,
                             .account = bytes_of(account_of(at, req)),
                             .request_size = req->frame_bytes,
                             .thread = at->number + (at->shard != NULL ? at->plant->io_count : 0),
                             .count = count,
                         }};
}

static void add_name(struct rj_subject *subject, enum rj_subject_kind kind, struct rj_slice text)
{
    struct ramjet_hook_name name = {
        kind == RJ_SUBJECT_TOPIC ? RAMJET_HOOK_TOPIC : RAMJET_HOOK_GROUP, bytes_of(text)};
    rj_builder_put(RJ_CONTAINER_OF(subject, struct names, subject)->array,
                   rj_slice_of(&name, sizeof name));
}

static bool before(void *context, struct rj_station *at, struct rj_request *req)
{
    const struct rj_plugins *plugins = context;
    const struct rj_protocol *protocol = req->peer->protocol;
    struct names names = {{.add = add_name}, rj_station_text(at)};
    if (protocol->describe != NULL) {
        protocol->describe(req, &names.subject);
    }
    if (names.array->failed) {
        protocol->refuse(at, req, RJ_ERR_NO_MEMORY, "the broker is out of memory");
        return false;
    }
    struct call call = call_of(at, req);
    struct ramjet_hook_request request = {
        .call = &call.shown,
        .names = (const void *)names.array->data,
        .name_count = names.array->len / sizeof *request.names,
        .body = bytes_of(names.subject.body),
    };
    for (unsigned i = 0; i < plugins->count; i++) {
        const struct rj_plugin *plugin = &plugins->items[i];
        call.counts = &plugin->counts[call.shown.thread];
        const char *reason = plugin->hook->on_request != NULL
                                 ? plugin->hook->on_request(plugin->state, &request)
                                 : NULL;
        if (reason != NULL) {
            rj_counter_add(&call.counts->refused_requests, 1);
            protocol->refuse(at, req, RJ_ERR_DENIED, reason);
            return false;
        }
    }
    return true;
}

static size_t copy_piece(struct rj_slice piece, uint8_t *to, size_t capacity, size_t at)
{
    if (at < capacity) {
        (void)rj_slice_copy(to + at, rj_slice_of(piece.data, rj_min(piece.len, capacity - at)));
    }
    return at + piece.len;
}

static size_t read_reply(const struct ramjet_hook_reply *shown, void *to, size_t capacity)
{
    const struct rj_request *req = ((const struct reply *)shown)->req;
    if (req->oneway) {
        return 0;
    }
    if (req->encode != NULL) {
        uint8_t frame[RJ_ENCODED_REPLY_BYTES];
        return copy_piece(rj_slice_of(frame, req->encode(req, frame)), to, capacity, 0);
    }
    size_t size = 0;
    for (const struct rj_block *block = req->reply; block != NULL; block = block->next) {
        size = copy_piece(rj_slice_of(block->data + block->start, block->end - block->start), to,
                          capacity, size);
    }
    return size;
}

static void after(void *context, struct rj_station *at, struct rj_request *req)
{
    const struct rj_plugins *plugins = context;
    struct call call = call_of(at, req);
    for (unsigned i = plugins->count; i-- > 0;) {
        const struct rj_plugin *plugin = &plugins->items[i];
        call.counts = &plugin->counts[call.shown.thread];
        struct reply reply = {{&call.shown, req->failed, read_reply}, req};
        const char *reason = plugin->hook->on_reply != NULL
                                 ? plugin->hook->on_reply(plugin->state, &reply.shown)
                                 : NULL;
        if (reason != NULL) {
            rj_counter_add(&call.counts->refused_replies, 1);
            req->peer->protocol->refuse(at, req, RJ_ERR_DENIED, reason);
        }
    }
}

struct rj_hook rj_plugins_as_hook(struct rj_plugins *plugins)
{
    return (struct rj_hook){before, after, plugins};
}
