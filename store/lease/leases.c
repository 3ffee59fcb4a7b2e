#include "store/lease/leases.h"

#include "codec/base/cursor.h"
#include "store/base/array.h"

enum {
    BLOCK = 64, /* Leases that share one bound on their due times. */
    GRAIN = 8   /* Of the array. Most queues of sessions never have more open. */
};

struct rj_leases *rj_leases_create(uint64_t queue_key, uint64_t group_id)
{
    struct rj_leases *leases = calloc(1, sizeof *leases);
    if (leases != NULL) {
        leases->queue_key = queue_key;
        leases->group_id = group_id;
        leases->due_ms = RJ_NEVER;
    }
    return leases;
}

void rj_leases_destroy(struct rj_leases *leases)
{
    free(leases->items);
    free(leases->block_due_ms);
    free(leases);
}

static bool is_open(const struct rj_lease *lease)
{
    return lease->terms.due_ms != RJ_NEVER;
}

/* The place of the first lease, open or closed, at or after `offset`. */
static size_t place_of(const struct rj_leases *leases, uint64_t offset)
{
    if (leases->count == 0 || offset > leases->items[leases->count - 1].offset) {
        return leases->count;
    }
    /* Recent offsets seldom have gaps. */
    uint64_t behind = leases->items[leases->count - 1].offset - offset;
    if (behind < leases->count && leases->items[leases->count - 1 - behind].offset == offset) {
        return leases->count - 1 - behind;
    }
    return RJ_ARRAY_RANK(leases, offset);
}

const struct rj_lease *rj_leases_from(const struct rj_leases *leases, uint64_t offset)
{
    for (size_t at = rj_max(place_of(leases, offset), leases->first); at < leases->count; at++) {
        if (is_open(&leases->items[at])) {
            return &leases->items[at];
        }
    }
    return NULL;
}

const struct rj_lease *rj_leases_find(const struct rj_leases *leases, uint64_t offset)
{
    if (leases == NULL) {
        return NULL;
    }
    size_t at = place_of(leases, offset);
    bool found =
        at < leases->count && leases->items[at].offset == offset && is_open(&leases->items[at]);
    return found ? &leases->items[at] : NULL;
}

struct search {
    uint64_t now_ms;
    struct rj_lease *lapsed;
    size_t most;
    size_t count;
    uint64_t next_due_ms;
};

static void search_block(struct rj_leases *leases, size_t block, struct search *search)
{
    uint64_t earliest_ms = RJ_NEVER;
    for (size_t at = block * BLOCK; at < rj_min((block + 1) * BLOCK, leases->count); at++) {
        uint64_t due_ms = leases->items[at].terms.due_ms;
        earliest_ms = rj_min(earliest_ms, due_ms);
        if (due_ms > search->now_ms) {
            search->next_due_ms = rj_min(search->next_due_ms, due_ms);
        } else if (search->count < search->most) {
            search->lapsed[search->count++] = leases->items[at];
        }
    }
    leases->block_due_ms[block] = earliest_ms;
}

/* With a `most` of 0 it looks at every block that may hold a lapsed lease. */
static void search_blocks(struct rj_leases *leases, struct search *search)
{
    leases->due_ms = RJ_NEVER;
    search->next_due_ms = RJ_NEVER;
    for (size_t block = leases->first / BLOCK; block * BLOCK < leases->count; block++) {
        if (leases->block_due_ms[block] > search->now_ms) {
            search->next_due_ms = rj_min(search->next_due_ms, leases->block_due_ms[block]);
        } else if (search->most == 0 || search->count < search->most) {
            search_block(leases, block, search);
        }
        leases->due_ms = rj_min(leases->due_ms, leases->block_due_ms[block]);
    }
}

size_t rj_leases_lapsed(struct rj_leases *leases, uint64_t now_ms, struct rj_lease *out,
                        size_t most)
{
    struct search search = {.now_ms = now_ms, .lapsed = out, .most = most};
    if (leases->due_ms <= now_ms && most > 0) {
        search_blocks(leases, &search);
    }
    return search.count;
}

uint64_t rj_leases_next_due_ms(struct rj_leases *leases, uint64_t now_ms)
{
    struct search search = {.now_ms = now_ms};
    search_blocks(leases, &search);
    return search.next_due_ms;
}

static bool same_terms(const struct rj_lease_terms *a, const struct rj_lease_terms *b)
{
    return a->due_ms == b->due_ms && a->stamp == b->stamp && a->note == b->note &&
           a->deliveries == b->deliveries;
}

void rj_lease_runs_add(struct rj_lease_run *runs, size_t *count, uint64_t offset,
                       struct rj_lease_terms terms)
{
    struct rj_lease_run *last = *count > 0 ? &runs[*count - 1] : runs;
    if (*count > 0 && last->offset + last->length == offset && same_terms(&last->terms, &terms)) {
        last->length++;
    } else {
        runs[(*count)++] = (struct rj_lease_run){offset, 1, terms};
    }
}

static void encode_run(struct rj_builder *out, const struct rj_lease_run *run)
{
    rj_builder_le64(out, run->offset);
    rj_builder_le32(out, run->length);
    rj_builder_le32(out, run->terms.deliveries);
    rj_builder_le64(out, run->terms.due_ms);
    rj_builder_le64(out, run->terms.stamp);
    rj_builder_le64(out, run->terms.note);
}

static struct rj_lease_run decode_run(struct rj_cursor *cur)
{
    struct rj_lease_run run;
    run.offset = rj_cursor_le64(cur);
    run.length = rj_cursor_le32(cur);
    run.terms.deliveries = rj_cursor_le32(cur);
    run.terms.due_ms = rj_cursor_le64(cur);
    run.terms.stamp = rj_cursor_le64(cur);
    run.terms.note = rj_cursor_le64(cur);
    return run;
}

void rj_lease_change_encode(struct rj_builder *out, const struct rj_lease_change *change)
{
    rj_builder_le64(out, change->group_id);
    rj_builder_le64(out, change->cursor);
    for (size_t i = 0; i < change->run_count; i++) {
        encode_run(out, &change->runs[i]);
    }
}

/* Takes the next run of open leases from place `*at` on. Its length is 0 at the end. */
static struct rj_lease_run take_run(const struct rj_leases *leases, size_t *at)
{
    while (*at < leases->count && !is_open(&leases->items[*at])) {
        ++*at;
    }
    if (*at == leases->count) {
        return (struct rj_lease_run){0};
    }
    struct rj_lease_run run = {leases->items[*at].offset, 0, leases->items[*at].terms};
    while (*at < leases->count && leases->items[*at].offset == run.offset + run.length &&
           same_terms(&leases->items[*at].terms, &run.terms)) {
        run.length++;
        ++*at;
    }
    return run;
}

void rj_leases_encode(struct rj_builder *out, const struct rj_leases *leases)
{
    rj_lease_change_encode(
        out, &(struct rj_lease_change){.group_id = leases->group_id, .cursor = leases->cursor});
    size_t at = leases->first;
    for (struct rj_lease_run run; (run = take_run(leases, &at)).length > 0;) {
        encode_run(out, &run);
    }
}

size_t rj_leases_run_count(const struct rj_leases *leases)
{
    size_t count = 0;
    for (size_t at = leases->first; take_run(leases, &at).length > 0;) {
        count++;
    }
    return count;
}

/* Moves the open leases to an array with half as much room again, and room for `more`. */
static enum rj_err repack(struct rj_leases *leases, size_t more)
{
    size_t capacity = rj_align_up(leases->open + leases->open / 2 + more, GRAIN);
    struct rj_lease *items = reallocarray(NULL, capacity, sizeof *items);
    uint64_t *block_due_ms = calloc((capacity + BLOCK - 1) / BLOCK, sizeof *block_due_ms);
    if (items == NULL || block_due_ms == NULL) {
        free(items);
        free(block_due_ms);
        return RJ_ERR_NO_MEMORY;
    }
    size_t count = 0;
    for (size_t at = leases->first; at < leases->count; at++) {
        if (is_open(&leases->items[at])) {
            items[count++] = leases->items[at];
        }
    }
    free(leases->items);
    free(leases->block_due_ms);
    leases->items = items;
    leases->block_due_ms = block_due_ms;
    leases->first = 0;
    leases->count = count;
    leases->capacity = capacity;
    return RJ_OK;
}

/* Gives each offset of the run a place, from `*at` on, in place of any lease that it had. */
static enum rj_err clear_places(struct rj_leases *leases, const struct rj_lease_run *run,
                                size_t *at)
{
    *at = place_of(leases, run->offset);
    size_t end = place_of(leases, run->offset + run->length);
    if (leases->count - (end - *at) + run->length > leases->capacity) {
        if (repack(leases, run->length) != RJ_OK) {
            return RJ_ERR_NO_MEMORY;
        }
        *at = place_of(leases, run->offset);
        end = place_of(leases, run->offset + run->length);
    }
    for (size_t place = *at; place < end; place++) {
        leases->open -= is_open(&leases->items[place]);
    }
    size_t added = run->length - (end - *at);
    if (added > 0) {
        memmove(&leases->items[end + added], &leases->items[end],
                (leases->count - end) * sizeof *leases->items);
        leases->count += added;
        /* Those that it has pushed along. */
        for (size_t block = *at / BLOCK + 1; block * BLOCK < leases->count; block++) {
            leases->block_due_ms[block] = 0;
        }
    }
    return RJ_OK;
}

static enum rj_err open_run(struct rj_leases *leases, const struct rj_lease_run *run)
{
    if (run->length > RJ_MAX_LEASES || run->offset > UINT64_MAX - run->length) {
        return RJ_ERR_TOO_LARGE;
    }
    if (run->length == 0) {
        return RJ_OK;
    }
    size_t at = 0;
    if (clear_places(leases, run, &at) != RJ_OK) {
        return RJ_ERR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < run->length; i++) {
        leases->items[at + i] = (struct rj_lease){run->offset + i, run->terms};
    }
    for (size_t block = at / BLOCK; block * BLOCK < at + run->length; block++) {
        leases->block_due_ms[block] = rj_min(leases->block_due_ms[block], run->terms.due_ms);
    }
    leases->open += run->length;
    leases->first = rj_min(leases->first, at);
    leases->cursor = rj_max(leases->cursor, run->offset + run->length);
    leases->due_ms = rj_min(leases->due_ms, run->terms.due_ms);
    return RJ_OK;
}

static void close_run(struct rj_leases *leases, const struct rj_lease_run *run)
{
    for (size_t at = place_of(leases, run->offset);
         at < leases->count && leases->items[at].offset - run->offset < run->length; at++) {
        leases->open -= is_open(&leases->items[at]);
        leases->items[at].terms.due_ms = RJ_NEVER;
    }
    while (leases->first < leases->count && !is_open(&leases->items[leases->first])) {
        leases->first++;
    }
    if (leases->capacity > 3 * (leases->open + BLOCK)) {
        (void)repack(leases, 1);
    }
}

enum rj_err rj_leases_apply(struct rj_leases *leases, struct rj_slice payload,
                            uint64_t *earliest_due_ms)
{
    struct rj_cursor cur = rj_cursor_over(payload);
    (void)rj_cursor_le64(&cur);
    leases->cursor = rj_max(leases->cursor, rj_cursor_le64(&cur));
    *earliest_due_ms = RJ_NEVER;
    while (cur.rest.len >= RJ_LEASE_RUN_BYTES) {
        struct rj_lease_run run = decode_run(&cur);
        if (run.terms.due_ms == RJ_NEVER) {
            close_run(leases, &run);
            continue;
        }
        enum rj_err err = open_run(leases, &run);
        if (err != RJ_OK) {
            return err;
        }
        *earliest_due_ms = rj_min(*earliest_due_ms, run.terms.due_ms);
    }
    return rj_cursor_finish(&cur);
}
