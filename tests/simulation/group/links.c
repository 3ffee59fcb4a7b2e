#include "tests/simulation/group/links.h"

#include "tests/simulation/group/group.h"

#define MAX_LINKS 64

static struct {
    struct end ends[2 * MAX_LINKS];
    size_t count; /* None after these is in use. */
    uint64_t cut_until_ns[MAX_NODES][MAX_NODES];
} links;

void links_begin(void)
{
    memset(&links, 0, sizeof links);
}

void links_end(void)
{
    for (size_t i = 0; i < links.count; i++) {
        RJ_ASSERT(!links.ends[i].is_open);
    }
}

/* A crash comes in the middle of a step, whose remainder must leave no trace. */
static bool is_dead(const struct end *end)
{
    return rj_test_disk_is_off(end->node->broker->disk);
}

static size_t room_at(const struct end *end)
{
    return end->window - (end->bytes.len - end->taken);
}

static size_t some_of(size_t bytes)
{
    return bytes > 0 && group.is_stormy && one_in(6) ? 1 + below(bytes) : bytes;
}

static enum rj_err send_bytes(struct rj_pipe *pipe, struct rj_slice head, struct rj_slice body,
                              size_t *sent)
{
    struct end *end = RJ_CONTAINER_OF(pipe, struct end, pipe);
    struct end *to = end->other;
    if (end->is_ended || is_dead(end)) {
        return RJ_ERR_CLOSED;
    }
    if (to->arrived == to->bytes.len) {
        to->due_ns = now_ns() + to->latency_ns;
    }
    *sent = some_of(rj_min(head.len + body.len, room_at(to)));
    head.len = rj_min(head.len, *sent);
    body.len = *sent - head.len;
    if (to->is_open) {
        rj_builder_put(&to->bytes, head);
        rj_builder_put(&to->bytes, body);
    }
    return RJ_OK;
}

static enum rj_err receive_bytes(struct rj_pipe *pipe, uint8_t *to, size_t bytes, size_t *received)
{
    struct end *end = RJ_CONTAINER_OF(pipe, struct end, pipe);
    *received = rj_min(bytes, end->arrived - end->taken);
    if (is_dead(end) || (*received == 0 && end->is_ended)) {
        return RJ_ERR_CLOSED;
    }
    if (*received > 0) {
        memcpy(to, end->bytes.data + end->taken, *received);
        end->taken += *received;
    }
    if (end->taken == end->bytes.len) {
        end->taken = end->arrived = end->bytes.len = 0;
    }
    return RJ_OK;
}

static void open_end(struct end *end, struct node *node, struct end *other)
{
    *end = (struct end){
        .pipe = {send_bytes, receive_bytes},
        .node = node,
        .other = other,
        .bytes = rj_builder_growing(),
        .is_open = true,
    };
    end->window = 4 * RJ_KIB << below(8);
    end->latency_ns = one_in(3) ? any_size(4 * RJ_NS_PER_MS) : 0;
}

struct end *links_open(struct node *from, struct node *to)
{
    size_t at = 0;
    while (links.ends[at].is_open || links.ends[at + 1].is_open) {
        at += 2;
        RJ_ASSERT(at < RJ_COUNT_OF(links.ends));
    }
    links.count = rj_max(links.count, at + 2);
    open_end(&links.ends[at], from, &links.ends[at + 1]);
    open_end(&links.ends[at + 1], to, &links.ends[at]);
    return &links.ends[at];
}

void end_close(struct end *end)
{
    rj_builder_fini(&end->bytes);
    end->taken = end->arrived = end->bytes.len = 0;
    end->is_open = false;
}

bool end_is_readable(const struct end *end)
{
    return end->arrived > end->taken || end->is_ended;
}

bool end_is_writable(const struct end *end)
{
    return room_at(end->other) > 0 || end->is_ended;
}

static bool passes(const struct node *from, const struct node *to)
{
    return is_due(links.cut_until_ns[from->number][to->number]) && !from->is_unplugged &&
           !to->is_unplugged;
}

bool links_connect(const struct node *a, const struct node *b)
{
    return passes(a, b) && passes(b, a);
}

bool links_step(void)
{
    size_t first = links.count > 0 ? below(links.count) : 0;
    for (size_t i = 0; i < links.count; i++) {
        struct end *end = &links.ends[(first + i) % links.count];
        size_t awaited = end->bytes.len - end->arrived;
        if (end->is_open && !end->is_ended && (awaited > 0 || !end->other->is_open) &&
            passes(end->other->node, end->node) && is_due(end->due_ns)) {
            end->arrived += some_of(awaited);
            end->is_ended = awaited == 0;
            return true;
        }
    }
    return false;
}

void links_cut(const struct node *from, const struct node *to, uint64_t until_ns)
{
    links.cut_until_ns[from->number][to->number] = until_ns;
}

/* One end is reset. The other may not learn of it until that one closes. */
void links_drop_one(void)
{
    struct end *end = &links.ends[below(links.count + 1) % RJ_COUNT_OF(links.ends)];
    if (end->is_open) {
        end->is_ended = true;
        tally.dropped_links++;
    }
}

void links_heal(void)
{
    memset(links.cut_until_ns, 0, sizeof links.cut_until_ns);
}
