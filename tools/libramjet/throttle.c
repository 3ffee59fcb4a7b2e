#include "tools/libramjet/throttle.h"

void rj_throttle_init(struct rj_throttle *throttle, uint64_t margin_ns)
{
    *throttle = (struct rj_throttle){.margin_ns = margin_ns};
    STAILQ_INIT(&throttle->refused);
    STAILQ_INIT(&throttle->behind);
}

/* Whether a later send of its own thread could overtake it in its queue. */
static bool is_ordered(const struct rj_parcel *parcel)
{
    return rj_parcel_is_pinned(parcel) && !parcel->awaited;
}

bool rj_throttle_admit(struct rj_throttle *throttle, struct rj_parcel *parcel)
{
    parcel->number = ++throttle->last_number;
    if (rj_throttle_is_on(throttle)) {
        STAILQ_INSERT_TAIL(&throttle->behind, &parcel->task, posted);
    }
    return !rj_throttle_is_on(throttle);
}

void rj_throttle_begin(struct rj_throttle *throttle)
{
    throttle->in_flight++;
}

void rj_throttle_end(struct rj_throttle *throttle, const struct rj_parcel *parcel)
{
    throttle->in_flight--;
    if (parcel->was_held) {
        throttle->window += rj_throttle_is_on(throttle);
    } else if (rj_parcel_is_pinned(parcel)) {
        throttle->passed = rj_max(throttle->passed, parcel->number);
    }
}

void rj_throttle_refuse(struct rj_throttle *throttle, struct rj_parcel *parcel)
{
    throttle->in_flight--;
    throttle->window = 1;
    throttle->paused = true;
    if (parcel->was_held) {
        STAILQ_INSERT_HEAD(&throttle->refused, &parcel->task, posted);
    } else {
        STAILQ_INSERT_TAIL(&throttle->refused, &parcel->task, posted);
    }
}

static struct rj_parcel *first_of(const struct rj_task_list *list)
{
    return STAILQ_EMPTY(list) ? NULL : RJ_CONTAINER_OF(STAILQ_FIRST(list), struct rj_parcel, task);
}

static struct rj_parcel *take_first(struct rj_task_list *list)
{
    struct rj_parcel *parcel = first_of(list);
    STAILQ_REMOVE_HEAD(list, posted);
    parcel->was_held = true;
    return parcel;
}

static uint64_t give_up_ns(const struct rj_throttle *throttle, const struct rj_task_list *list)
{
    const struct rj_parcel *first = first_of(list);
    return first != NULL ? first->deadline_ns - rj_min(throttle->margin_ns, first->deadline_ns)
                         : RJ_NEVER;
}

struct rj_parcel *rj_throttle_take(struct rj_throttle *throttle, uint64_t now_ns, bool *may_go)
{
    struct rj_task_list *list =
        STAILQ_EMPTY(&throttle->refused) || now_ns >= give_up_ns(throttle, &throttle->behind)
            ? &throttle->behind
            : &throttle->refused;
    const struct rj_parcel *next = first_of(list);
    *may_go = false;
    if (next == NULL) {
        throttle->window = throttle->in_flight > 0 ? throttle->window : 0;
        return NULL;
    }
    if (now_ns >= give_up_ns(throttle, list)) {
        return take_first(list);
    }
    /* An ordered parcel goes alone, so that nothing can pass it if it is refused again. */
    size_t window = is_ordered(next) || throttle->ordered_in_flight ? 1 : throttle->window;
    if (throttle->paused || throttle->in_flight >= window) {
        return NULL;
    }
    throttle->ordered_in_flight = is_ordered(next);
    *may_go = !is_ordered(next) || next->number >= throttle->passed;
    return take_first(list);
}
