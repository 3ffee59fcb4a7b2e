#include "store/replica/quorum.h"

#include "store/internal.h"

#define EACH_TAP(tap, quorum) \
    for (struct rj_tap * (tap) = (quorum)->taps; (tap) < (quorum)->taps + RJ_MAX_REPLICAS; (tap)++)

void rj_quorum_init(struct rj_quorum *quorum, struct rj_store *store, uint64_t patience_ns,
                    struct rj_doorbell bells[RJ_MAX_REPLICAS], struct rj_doorbell *news)
{
    struct rj_log *log = &store->commons.log;
    *quorum =
        (struct rj_quorum){.store = store, .log = log, .news = news, .patience_ns = patience_ns};
    (void)pthread_mutex_init(&quorum->lock, NULL);
    for (size_t i = 0; i < RJ_MAX_REPLICAS; i++) {
        quorum->taps[i].user = &log->users[log->user_count++];
        quorum->taps[i].user->bell = &bells[i];
    }
    log->tap_count = RJ_MAX_REPLICAS;
}

void rj_quorum_fini(struct rj_quorum *quorum)
{
    (void)pthread_mutex_destroy(&quorum->lock);
}

/* A follower that has dialled again may have two links for a while. */
static const struct rj_tap *best_tap(struct rj_quorum *quorum, uint64_t id)
{
    const struct rj_tap *best = NULL;
    EACH_TAP(tap, quorum)
    {
        if (tap->id == id && (best == NULL || tap->acked > best->acked)) {
            best = tap;
        }
    }
    return best;
}

static const struct rj_counted *find_counted(const struct rj_quorum *quorum, uint64_t id)
{
    for (size_t i = 0; i < quorum->counted.count; i++) {
        if (quorum->counted.items[i].id == id) {
            return &quorum->counted.items[i];
        }
    }
    return NULL;
}

static void publish_refusals(struct rj_quorum *quorum)
{
    enum rj_err barred = RJ_ERR_NOT_LEADER;
    if (quorum->footing == RJ_FOOTING_FIRM && quorum->confirmed) {
        barred = RJ_OK;
    } else if (quorum->footing == RJ_FOOTING_SHORT || quorum->footing == RJ_FOOTING_ADRIFT) {
        barred = RJ_ERR_TOO_FEW_REPLICAS;
    }
    enum rj_err standing = quorum->footing == RJ_FOOTING_ADRIFT ? RJ_ERR_NOT_LEADER : barred;
    if (quorum->footing == RJ_FOOTING_SHORT && quorum->confirmed) {
        standing = RJ_OK;
    }
    struct rj_log *log = quorum->log;
    bool changed = (enum rj_err)atomic_exchange(&log->barred, barred) != barred;
    changed |= (enum rj_err)atomic_exchange(&log->standing, standing) != standing;
    if (changed) {
        rj_log_ring_users(log);
        rj_doorbell_ring(quorum->news);
    }
}

static void publish(struct rj_quorum *quorum)
{
    struct rj_log *log = quorum->log;
    uint64_t least = quorum->told ? RJ_NEVER : 0;
    for (size_t i = 0; i < quorum->counted.count; i++) {
        const struct rj_tap *tap = best_tap(quorum, quorum->counted.items[i].id);
        least = rj_min(least, tap != NULL ? tap->acked : 0);
    }
    if (!quorum->confirmed && least >= log->run_start) {
        quorum->confirmed = true;
        atomic_store(&quorum->store->in_doubt, false);
        publish_refusals(quorum);
    }
    uint64_t replicated = quorum->enough ? least : 0;
    if (atomic_exchange(&log->replicated, replicated) < replicated) {
        rj_doorbell_ring(log->writer_bell);
    }
}

void rj_quorum_count(struct rj_quorum *quorum, const struct rj_ids *ids, bool enough)
{
    (void)pthread_mutex_lock(&quorum->lock);
    struct rj_counted counted[RJ_COUNT_OF(ids->items)] = {0};
    for (size_t i = 0; i < ids->count; i++) {
        const struct rj_counted *before = find_counted(quorum, ids->items[i]);
        counted[i] = before != NULL ? *before : (struct rj_counted){ids->items[i], RJ_NEVER};
    }
    memcpy(quorum->counted.items, counted, sizeof counted);
    quorum->counted.count = ids->count;
    quorum->told = true;
    quorum->enough = enough;
    publish(quorum);
    /* The writer submits a flush and later reads `replicated`; this has stored that, and now reads
     * `submitted`. So whatever commits without a newcomer is before the position that it gets. */
    for (size_t i = 0; i < ids->count; i++) {
        uint64_t *since = &quorum->counted.items[i].since;
        *since = rj_min(*since, atomic_load(&quorum->log->submitted));
    }
    (void)pthread_mutex_unlock(&quorum->lock);
}

void rj_quorum_set_footing(struct rj_quorum *quorum, enum rj_footing footing)
{
    (void)pthread_mutex_lock(&quorum->lock);
    if (quorum->footing != RJ_FOOTING_LEAVING) {
        quorum->footing = footing;
        publish_refusals(quorum);
    }
    (void)pthread_mutex_unlock(&quorum->lock);
}

void rj_quorum_abandon(struct rj_quorum *quorum)
{
    rj_quorum_set_footing(quorum, RJ_FOOTING_LEAVING);
    if (!atomic_load(&quorum->log->failed)) {
        atomic_store(&quorum->store->abandoned, true);
        rj_log_fail(quorum->log);
    }
}

struct rj_progress_report rj_quorum_survey(struct rj_quorum *quorum, uint64_t id, uint64_t now_ns)
{
    struct rj_progress_report report = {0};
    (void)pthread_mutex_lock(&quorum->lock);
    const struct rj_tap *tap = best_tap(quorum, id);
    const struct rj_counted *counted = find_counted(quorum, id);
    if (tap != NULL) {
        report.linked = true;
        report.late = tap->acked < tap->goal && now_ns > tap->goal_ns + quorum->patience_ns;
        report.keeps_up = tap->keeps_up && !report.late;
        report.has_all = counted != NULL && tap->acked >= counted->since;
    }
    (void)pthread_mutex_unlock(&quorum->lock);
    return report;
}

enum rj_footing rj_quorum_list_lags(struct rj_quorum *quorum, struct rj_lags *out)
{
    (void)pthread_mutex_lock(&quorum->lock);
    uint64_t end = atomic_load(&quorum->log->submitted);
    out->count = 0;
    EACH_TAP(tap, quorum)
    {
        if (tap->id != 0 && best_tap(quorum, tap->id) == tap) {
            out->items[out->count++] = (struct rj_lag){tap->id, end - tap->acked};
        }
    }
    enum rj_footing footing = quorum->footing;
    (void)pthread_mutex_unlock(&quorum->lock);
    return footing;
}

uint64_t rj_quorum_committed(struct rj_quorum *quorum)
{
    return atomic_load(&quorum->store->in_doubt) ? 0 : atomic_load(&quorum->log->durable);
}

bool rj_quorum_is_drained(struct rj_quorum *quorum)
{
    return atomic_load(&quorum->log->head) == atomic_load(&quorum->log->durable) + RJ_FLUSH_BYTES;
}

struct rj_tap *rj_quorum_take_tap(struct rj_quorum *quorum)
{
    struct rj_tap *found = NULL;
    (void)pthread_mutex_lock(&quorum->lock);
    EACH_TAP(tap, quorum)
    {
        if (found == NULL && !tap->taken) {
            found = tap;
            tap->taken = true;
        }
    }
    (void)pthread_mutex_unlock(&quorum->lock);
    return found;
}

void rj_quorum_hear(struct rj_quorum *quorum, struct rj_tap *tap, uint64_t id, uint64_t acked,
                    uint64_t now_ns)
{
    (void)pthread_mutex_lock(&quorum->lock);
    uint64_t end = atomic_load(&quorum->log->submitted);
    const struct rj_counted *counted = find_counted(quorum, id);
    bool is_news =
        tap->id == 0 || (counted != NULL && tap->acked < counted->since && acked >= counted->since);
    if (acked >= tap->goal) {
        bool keeps_up =
            acked == end || (tap->id != 0 && now_ns < tap->goal_ns + quorum->patience_ns / 4);
        is_news |= keeps_up && !tap->keeps_up;
        tap->keeps_up = keeps_up;
        tap->goal = end;
        tap->goal_ns = now_ns;
    } else if (now_ns >= tap->goal_ns + quorum->patience_ns / 4) {
        tap->keeps_up = false;
    }
    tap->id = id;
    tap->acked = acked;
    publish(quorum);
    (void)pthread_mutex_unlock(&quorum->lock);
    if (is_news) {
        rj_doorbell_ring(quorum->news);
    }
}

void rj_quorum_return_tap(struct rj_quorum *quorum, struct rj_tap *tap)
{
    (void)pthread_mutex_lock(&quorum->lock);
    *tap = (struct rj_tap){.user = tap->user};
    (void)pthread_mutex_unlock(&quorum->lock);
    rj_doorbell_ring(quorum->news);
}
