/* An opaque names its slot in its low bits, and counts the slot's uses in the rest.
 *
 * Calls that share a timeout arrive in the order of their deadlines, so a few sorted lists (lanes)
 * do the work of a heap: a call joins the lane whose last deadline is nearest below its own. */
#include "codec/client/calls.h"

#include <stdlib.h>

#include "codec/base/assert.h"

#define LANES 8

/* Lists are circular and link by index. The first LANES slots are the heads of the lanes, and the
 * next heads the free list, which is first in, first out so that opaques recur late. */
enum {
    FREE_HEAD = LANES,
    FIRST_CALL
};

struct slot {
    struct rj_call call;  /* `callee` is NULL while the slot is free. */
    uint64_t deadline_ns; /* 0 in a head. */
    uint32_t previous;
    uint32_t next;
    uint32_t older; /* Among the callee's calls; 0 for none. */
    uint32_t newer;
    uint32_t opaque;
};

struct rj_calls {
    uint32_t capacity;
    uint32_t index_mask;
    uint32_t in_flight;
    uint32_t calls_used; /* Slots for calls from here on are zero, and take no memory yet. */
    uint32_t lanes_used; /* Lanes from here on have never held a call. */
    struct slot slots[];
};

static void link_after(struct rj_calls *calls, uint32_t previous, uint32_t index)
{
    uint32_t next = calls->slots[previous].next;
    calls->slots[index].previous = previous;
    calls->slots[index].next = next;
    calls->slots[previous].next = index;
    calls->slots[next].previous = index;
}

static void unlink_slot(struct rj_calls *calls, uint32_t index)
{
    const struct slot *slot = &calls->slots[index];
    calls->slots[slot->previous].next = slot->next;
    calls->slots[slot->next].previous = slot->previous;
}

enum rj_err rj_calls_create(uint32_t max_in_flight, struct rj_calls **out)
{
    if (max_in_flight == 0 || max_in_flight > RJ_CALLS_MAX) {
        return RJ_ERR_INVALID;
    }
    size_t slot_count = FIRST_CALL + (size_t)max_in_flight;
    struct rj_calls *calls = calloc(1, sizeof *calls + slot_count * sizeof calls->slots[0]);
    if (calls == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    calls->capacity = max_in_flight;
    while (calls->index_mask < max_in_flight - 1) {
        calls->index_mask = calls->index_mask * 2 + 1;
    }
    for (uint32_t head = 0; head < FIRST_CALL; head++) {
        calls->slots[head].previous = head;
        calls->slots[head].next = head;
    }
    *out = calls;
    return RJ_OK;
}

void rj_calls_destroy(struct rj_calls *calls)
{
    free(calls);
}

/* The slot after which a call with this deadline belongs. */
static uint32_t find_place(struct rj_calls *calls, uint64_t deadline_ns)
{
    const struct slot *slots = calls->slots;
    uint32_t best = UINT32_MAX;
    for (uint32_t lane = 0; lane < calls->lanes_used; lane++) {
        uint32_t last = slots[lane].previous;
        if (slots[last].deadline_ns <= deadline_ns &&
            (best == UINT32_MAX || slots[last].deadline_ns > slots[best].deadline_ns)) {
            best = last;
        }
    }
    if (best != UINT32_MAX) {
        return best;
    }
    if (calls->lanes_used < LANES) {
        return calls->lanes_used++;
    }
    best = slots[LANES - 1].previous;
    while (slots[best].deadline_ns > deadline_ns) {
        best = slots[best].previous;
    }
    return best;
}

/* Every slot is used once before any is used again. */
static uint32_t take_free(struct rj_calls *calls)
{
    if (calls->calls_used < calls->capacity) {
        calls->slots[FIRST_CALL + calls->calls_used].opaque =
            RJ_CALLS_MIN_OPAQUE + calls->calls_used;
        return FIRST_CALL + calls->calls_used++;
    }
    uint32_t index = calls->slots[FREE_HEAD].next;
    unlink_slot(calls, index);
    return index;
}

enum rj_err rj_calls_start(struct rj_calls *calls, struct rj_callee *callee, uint64_t deadline_ns,
                           union rj_call_context context, int32_t *opaque)
{
    RJ_ASSERT(callee != NULL);
    if (calls->in_flight == calls->capacity) {
        return RJ_ERR_FULL;
    }
    uint32_t index = take_free(calls);
    struct slot *slot = &calls->slots[index];
    link_after(calls, find_place(calls, deadline_ns), index);

    slot->call = (struct rj_call){callee, context};
    slot->deadline_ns = deadline_ns;
    slot->older = callee->newest;
    slot->newer = 0;
    if (callee->newest != 0) {
        calls->slots[callee->newest].newer = index;
    }
    callee->newest = index;
    callee->in_flight++;
    calls->in_flight++;
    *opaque = (int32_t)slot->opaque;
    return RJ_OK;
}

static struct rj_call end_call(struct rj_calls *calls, uint32_t index)
{
    struct slot *slot = &calls->slots[index];
    struct rj_call call = slot->call;

    if (slot->older != 0) {
        calls->slots[slot->older].newer = slot->newer;
    }
    if (slot->newer != 0) {
        calls->slots[slot->newer].older = slot->older;
    } else {
        call.callee->newest = slot->older;
    }
    call.callee->in_flight--;
    calls->in_flight--;

    slot->call.callee = NULL;
    slot->opaque = ((slot->opaque + calls->index_mask + 1) & INT32_MAX) | RJ_CALLS_MIN_OPAQUE;
    unlink_slot(calls, index);
    link_after(calls, calls->slots[FREE_HEAD].previous, index);
    return call;
}

bool rj_calls_finish(struct rj_calls *calls, const struct rj_callee *callee, int32_t opaque,
                     struct rj_call *out)
{
    uint32_t number = (uint32_t)opaque & calls->index_mask;
    if (number >= calls->calls_used) {
        return false;
    }
    const struct slot *slot = &calls->slots[FIRST_CALL + number];
    if (slot->opaque != (uint32_t)opaque || slot->call.callee != callee) {
        return false;
    }
    *out = end_call(calls, FIRST_CALL + number);
    return true;
}

/* The call with the earliest deadline, or 0. */
static uint32_t find_earliest(const struct rj_calls *calls)
{
    const struct slot *slots = calls->slots;
    uint32_t best = 0;
    for (uint32_t lane = 0; lane < calls->lanes_used; lane++) {
        uint32_t first = slots[lane].next;
        if (first != lane && (best == 0 || slots[first].deadline_ns < slots[best].deadline_ns)) {
            best = first;
        }
    }
    return best;
}

bool rj_calls_take_due(struct rj_calls *calls, uint64_t now_ns, struct rj_call *out)
{
    uint32_t index = find_earliest(calls);
    if (index == 0 || calls->slots[index].deadline_ns > now_ns) {
        return false;
    }
    *out = end_call(calls, index);
    return true;
}

bool rj_calls_take_from(struct rj_calls *calls, const struct rj_callee *callee, struct rj_call *out)
{
    if (callee->newest == 0) {
        return false;
    }
    *out = end_call(calls, callee->newest);
    return true;
}

uint64_t rj_calls_deadline_ns(const struct rj_calls *calls)
{
    uint32_t index = find_earliest(calls);
    return index == 0 ? RJ_NEVER : calls->slots[index].deadline_ns;
}

uint32_t rj_calls_in_flight(const struct rj_calls *calls)
{
    return calls->in_flight;
}
