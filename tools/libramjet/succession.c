/* Keeps sends waiting while a replica group changes its leader. */
#include "tools/libramjet/destination.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/server.h"

/* While sends wait for a replica group, its route is looked up this often. Those that are under way
 * count as waiting once it has been silent for a while. */
#define WATCH_NS (100 * RJ_NS_PER_MS)
#define SUSPICION_NS (500 * RJ_NS_PER_MS)

/* Each goes on if it has a broker that is not shunned, and otherwise comes back. */
static void resume_postponed(struct rj_destination *to)
{
    struct rj_task *task = STAILQ_FIRST(&to->postponed);
    STAILQ_INIT(&to->postponed);
    while (task != NULL) {
        struct rj_parcel *parcel = RJ_CONTAINER_OF(task, struct rj_parcel, task);
        task = STAILQ_NEXT(task, posted);
        if (!to->watching || rj_producer_engine(to->producer)->now.mono_ns >= parcel->deadline_ns) {
            rj_delivery_fail(parcel, &to->trouble);
        } else {
            rj_delivery_attempt(parcel);
        }
    }
}

static void watch(struct rj_destination *to);

static void on_watch(struct rj_exchange *exchange, const struct rj_command *reply,
                     const struct ramjet_error *failure)
{
    (void)reply;
    (void)failure;
    struct rj_destination *to = RJ_CONTAINER_OF(exchange, struct rj_destination, watch);
    struct rj_engine *engine = rj_producer_engine(to->producer);
    uint64_t now_ns = engine->now.mono_ns;
    bool waits = !STAILQ_EMPTY(&to->postponed);
    to->watching = false;
    if (waits || (to->under_way > 0 && now_ns >= to->progress_ns + SUSPICION_NS)) {
        /* The name server may be on the host that has failed. */
        rj_destination_look_up(to, now_ns + SUSPICION_NS * engine->nameserver_count);
    }
    if (waits || to->under_way > 0) {
        watch(to);
        resume_postponed(to);
    }
}

static void watch(struct rj_destination *to)
{
    if (!to->watching) {
        struct rj_engine *engine = rj_producer_engine(to->producer);
        to->watch = (struct rj_exchange){.done = on_watch};
        to->watching = rj_engine_pause(engine, &to->watch, engine->now.mono_ns + WATCH_NS);
    }
}

static void postpone(struct rj_parcel *parcel)
{
    struct rj_destination *to = parcel->destination;
    watch(to);
    if (to->watching) {
        parcel->was_postponed = true;
        parcel->was_held = false; /* It will go on with others, and not at the throttle's pace. */
        STAILQ_INSERT_TAIL(&to->postponed, &parcel->task, posted);
    } else {
        rj_delivery_fail(parcel, &to->trouble);
    }
}

/* A leader that has been replaced and is silent will never answer, so its sends start again. */
void rj_succession_follow(struct rj_destination *to, const struct rj_routing *old)
{
    uint64_t now_ns = rj_producer_engine(to->producer)->now.mono_ns;
    for (size_t i = 0; i < old->broker_count; i++) {
        struct rj_server *was = old->brokers[i].owner_data;
        const struct rj_routing_broker *now = rj_routing_find(to->routing, old->brokers[i].name);
        struct rj_server *is = now != NULL ? now->owner_data : NULL;
        if (was == NULL || is == NULL || is == was) {
            continue;
        }
        is->shunned_ns = 0;
        if (now_ns >= was->heard_ns + SUSPICION_NS) {
            struct ramjet_error error;
            rj_fail(&error, RAMJET_ERR_NETWORK, "%s no longer leads %s", was->address, now->name);
            rj_server_drop(was, &error);
        }
    }
    watch(to);
    resume_postponed(to);
}

/* One that keeps an order goes again only if none has followed it. */
void rj_succession_retry(struct rj_parcel *parcel, const struct ramjet_error *error)
{
    struct rj_destination *to = parcel->destination;
    uint64_t now_ns = rj_producer_engine(to->producer)->now.mono_ns;
    to->trouble = *error;
    if (to->looked_ns + WATCH_NS <= now_ns) {
        rj_destination_look_up(to, now_ns + SUSPICION_NS *
                                                rj_producer_engine(to->producer)->nameserver_count);
    }
    if (now_ns >= parcel->deadline_ns || to->producer->max_attempts == 1 ||
        (rj_parcel_is_pinned(parcel) && to->last_pinned != parcel)) {
        rj_delivery_fail(parcel, error);
        return;
    }
    struct rj_task_list later = STAILQ_HEAD_INITIALIZER(later);
    if (rj_parcel_is_pinned(parcel)) {
        STAILQ_CONCAT(&later, &to->postponed);
    }
    postpone(parcel);
    STAILQ_CONCAT(&to->postponed, &later);
}

bool rj_succession_admit(struct rj_parcel *parcel, bool is_shunned)
{
    struct rj_destination *to = parcel->destination;
    bool has_line = !STAILQ_EMPTY(&to->postponed);
    if ((has_line && rj_parcel_is_pinned(parcel)) ||
        (is_shunned && (has_line || parcel->was_postponed))) {
        postpone(parcel);
        return false;
    }
    to->last_pinned = rj_parcel_is_pinned(parcel) ? parcel : to->last_pinned;
    to->progress_ns =
        to->under_way > 0 ? to->progress_ns : rj_producer_engine(to->producer)->now.mono_ns;
    watch(to);
    return true;
}
