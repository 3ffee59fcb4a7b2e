#include "control/hooks/bridge.h"

#include "codec/base/cursor.h"
#include "dataplane/access/guard.h"

#define MAX_NAMES 65536

struct call {
    struct ramjet_hook_call shown;
    struct rj_plugin_counts *counts; /* Of the plug-in that is being called. */
};

struct reply {
    struct ramjet_hook_reply shown;
    const struct rj_request *req;
};

/* `text` holds each name as its kind, its length and its bytes, until all are there. */
struct names {
    struct rj_subject subject;
    struct rj_builder *text;
    size_t count;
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

static void add_name(struct rj_subject *subject, enum rj_subject_kind kind, struct rj_slice name)
{
    struct names *names = RJ_CONTAINER_OF(subject, struct names, subject);
    if (++names->count <= MAX_NAMES) {
        rj_builder_u8(names->text,
                      kind == RJ_SUBJECT_TOPIC ? RAMJET_HOOK_TOPIC : RAMJET_HOOK_GROUP);
        rj_builder_le32(names->text, (uint32_t)name.len);
        rj_builder_put(names->text, name);
    }
}

/* Puts an array of them behind their text. NULL if there are too many, or there is no memory. */
static const struct ramjet_hook_name *list_names(const struct names *names)
{
    struct ramjet_hook_name *list = NULL;
    size_t text_bytes = names->text->len;
    size_t padding = sizeof *list - text_bytes % sizeof *list;
    uint8_t *room = names->count <= MAX_NAMES
                        ? rj_builder_extend(names->text, padding + names->count * sizeof *list)
                        : NULL;
    if (room == NULL || names->text->failed) {
        return NULL;
    }
    list = (void *)(room + padding);
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(names->text->data, text_bytes));
    for (size_t i = 0; i < names->count; i++) {
        list[i].kind = rj_cursor_u8(&cur);
        uint32_t bytes = rj_cursor_le32(&cur);
        list[i].text = bytes_of(rj_cursor_take(&cur, bytes));
    }
    return list;
}

static bool before(void *context, struct rj_station *at, struct rj_request *req)
{
    const struct rj_plugins *plugins = context;
    const struct rj_protocol *protocol = req->peer->protocol;
    struct names names = {{.add = add_name}, rj_station_text(at), 0};
    if (protocol->describe != NULL) {
        protocol->describe(req, &names.subject);
    }
    const struct ramjet_hook_name *list = list_names(&names);
    if (list == NULL) {
        protocol->refuse(at, req, RJ_ERR_NO_MEMORY, "there is no room for the request's names");
        return false;
    }
    struct call call = call_of(at, req);
    struct ramjet_hook_request request = {
        .call = &call.shown,
        .names = list,
        .name_count = names.count,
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
