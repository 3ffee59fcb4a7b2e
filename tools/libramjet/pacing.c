/* Keeps a destination's sends to a broker's rate limit, by giving its throttle the time. */
#include "codec/rocketmq/codes.h"
#include "tools/libramjet/destination.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/server.h"

/* Ramjet lets an account catch up on a second's worth, so a pause this long wastes none of it. */
#define PACE_NS (50 * RJ_NS_PER_MS)

static void on_pace(struct rj_exchange *exchange, const struct rj_command *reply,
                    const struct ramjet_error *failure)
{
    (void)reply;
    (void)failure;
    struct rj_destination *to = RJ_CONTAINER_OF(exchange, struct rj_destination, pace);
    to->pacing = to->throttle.paused = false;
    rj_pacing_resume(to);
}

void rj_pacing_resume(struct rj_destination *to)
{
    struct rj_engine *engine = rj_producer_engine(to->producer);
    if (RJ_LIKELY(!rj_throttle_is_on(&to->throttle))) {
        return;
    }
    if (!to->pacing) {
        to->pace = (struct rj_exchange){.done = on_pace};
        to->pacing = rj_engine_pause(engine, &to->pace, engine->now.mono_ns + PACE_NS);
    }
    /* With no pause to wake them, the time of all is up. */
    uint64_t now_ns = to->pacing ? engine->now.mono_ns : RJ_NEVER - 1;
    bool may_go = false;
    for (struct rj_parcel *parcel;
         (parcel = rj_throttle_take(&to->throttle, now_ns, &may_go)) != NULL;) {
        if (may_go) {
            rj_delivery_set_out(parcel);
        } else {
            rj_delivery_fail(parcel, &to->refusal);
        }
    }
}

void rj_pacing_hold(struct rj_parcel *parcel, const struct rj_command *reply)
{
    struct rj_destination *to = parcel->destination;
    rj_fail_refused(&to->refusal, parcel->exchange.server->address, RJ_REQUEST_SEND_MESSAGE, reply);
    if (!rj_throttle_is_on(&to->throttle)) {
        rj_engine_report(rj_producer_engine(to->producer), &to->refusal);
    }
    parcel->attempts--;
    rj_throttle_refuse(&to->throttle, parcel);
}
