#include "dataplane/dispatch/readers.h"

#include "store/shard/pace.h"

/* This many requests have reads under way. If more did, what was read for one could leave the cache
 * before its turn came. */
#define MAX_READING 32

void rj_readers_init(struct rj_readers *readers, struct rj_shard *shard)
{
    *readers = (struct rj_readers){.shard = shard};
    TAILQ_INIT(&readers->stalled);
    TAILQ_INIT(&readers->yielded);
}

static void hold_if_crowded(struct rj_readers *readers)
{
    if (readers->stalled_count >= MAX_READING) {
        readers->holding = true;
        rj_shard_hold_reads(readers->shard);
    }
}

bool rj_readers_stall(struct rj_readers *readers, struct rj_request *req)
{
    if (!readers->holding && !rj_shard_is_reading(readers->shard)) {
        return false;
    }
    TAILQ_INSERT_TAIL(&readers->stalled, req, line);
    readers->stalled_count++;
    hold_if_crowded(readers);
    return true;
}

void rj_readers_yield(struct rj_readers *readers, struct rj_request *req)
{
    TAILQ_INSERT_TAIL(&readers->yielded, req, line);
}

/* Those that stall again keep their places. */
static void run_stalled(struct rj_readers *readers, void (*run)(void *, struct rj_request *),
                        void *context)
{
    struct rj_requests due = TAILQ_HEAD_INITIALIZER(due);
    size_t due_count = readers->stalled_count;
    TAILQ_CONCAT(&due, &readers->stalled, line);
    readers->stalled_count = 0;
    do {
        struct rj_request *req = TAILQ_FIRST(&due);
        TAILQ_REMOVE(&due, req, line);
        due_count--;
        run(context, req);
    } while (due_count > 0 && !readers->holding && !rj_shard_is_sated(readers->shard));
    readers->round =
        due_count == 0 || readers->holding ? rj_shard_read_round(readers->shard) : RJ_NEVER;
    TAILQ_CONCAT(&readers->stalled, &due, line);
    readers->stalled_count += due_count;
}

unsigned rj_readers_run(struct rj_readers *readers, void (*run)(void *, struct rj_request *),
                        void *context)
{
    struct rj_requests due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &readers->yielded, line);
    readers->holding = false;
    rj_shard_renew_allowance(readers->shard);
    if (readers->stalled_count > 0 && readers->round != rj_shard_read_round(readers->shard)) {
        run_stalled(readers, run, context);
    }
    hold_if_crowded(readers);

    unsigned count = 0;
    if (!TAILQ_EMPTY(&due)) {
        rj_shard_renew_allowance(readers->shard); /* Neither line starves the other. */
    }
    for (struct rj_request *req;
         (req = TAILQ_FIRST(&due)) != NULL && !rj_shard_is_sated(readers->shard); count++) {
        TAILQ_REMOVE(&due, req, line);
        run(context, req);
    }
    TAILQ_CONCAT(&due, &readers->yielded, line);
    TAILQ_CONCAT(&readers->yielded, &due, line);
    return count;
}

bool rj_readers_are_due(const struct rj_readers *readers)
{
    return !TAILQ_EMPTY(&readers->yielded) ||
           (readers->stalled_count > 0 &&
            (readers->round == RJ_NEVER || !rj_shard_is_reading(readers->shard)));
}
