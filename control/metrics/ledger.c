#include "control/metrics/ledger.h"

#include "codec/rocketmq/names.h"
#include "dataplane/core/standing.h"
#include "store/base/array.h"
#include "store/os/clock.h"

#define PATIENCE_NS (3 * RJ_NS_PER_S)
#define REUSE_FACTOR 10
/* Rates over less than this would mostly be noise. */
#define MIN_RATE_NS RJ_NS_PER_S
/* Dead letters are few, and matter more than any rate. */
#define DEAD_LETTER_SCORE 1e12

struct candidate {
    double score;
    struct rj_tally *tally;
    uint64_t gained_messages;
    uint64_t gained_bytes;
};

struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
    double seconds; /* Since the rates' base, or 0 to keep the rates. */
    bool failed;
};

void rj_ledger_init(struct rj_ledger *ledger, uint64_t max_named, uint64_t now_ns)
{
    *ledger = (struct rj_ledger){.max_named = max_named, .rated_ns = now_ns};
    (void)pthread_mutex_init(&ledger->lock, NULL);
}

void rj_ledger_fini(struct rj_ledger *ledger)
{
    rj_errand_release(ledger->counting);
    rj_census_destroy(ledger->census);
    (void)pthread_mutex_destroy(&ledger->lock);
}

/* A count falls only when its topic loses queues. */
static uint64_t gain(uint64_t later, uint64_t earlier)
{
    return later - rj_min(earlier, later);
}

/* Carries on from `earlier`, which may be NULL, and enters the tally for a name. */
static void consider(struct candidates *all, struct rj_tally *tally, const struct rj_tally *earlier,
                     double score)
{
    struct rj_tally was = earlier != NULL ? *earlier : (struct rj_tally){0};
    struct candidate candidate = {
        .tally = tally,
        .gained_messages = gain(tally->messages, was.messages),
        .gained_bytes = gain(tally->bytes, was.bytes),
    };
    was.messages = tally->messages;
    was.bytes = tally->bytes;
    *tally = was;
    if (all->seconds > 0) {
        tally->message_rate = (double)gain(tally->messages, tally->base_messages) / all->seconds;
        tally->byte_rate = (double)gain(tally->bytes, tally->base_bytes) / all->seconds;
        tally->base_messages = tally->messages;
        tally->base_bytes = tally->bytes;
    }
    /* One that has a name keeps it against any that is not clearly busier. */
    score += tally->message_rate + (tally->messages > 0 ? 0.5 : 0);
    candidate.score = tally->named ? 2 * score + 0.25 : score;
    if (RJ_ARRAY_MAKE_ROOM(all)) {
        all->items[all->count++] = candidate;
    } else {
        all->failed = true;
    }
}

static int compare_scores(const void *left, const void *right)
{
    double a = ((const struct candidate *)left)->score;
    double b = ((const struct candidate *)right)->score;
    return (a < b) - (a > b);
}

static void choose(struct candidates *all, uint64_t max_named, struct rj_tally *unnamed)
{
    if (all->count > max_named) {
        qsort(all->items, all->count, sizeof *all->items, compare_scores);
    }
    for (size_t i = 0; i < all->count; i++) {
        const struct candidate *candidate = &all->items[i];
        candidate->tally->named = i < max_named;
        if (!candidate->tally->named) {
            unnamed->messages += candidate->gained_messages;
            unnamed->bytes += candidate->gained_bytes;
        }
    }
}

static void consider_readers(struct candidates *all, struct rj_census_topic *topic,
                             const struct rj_census_topic *earlier)
{
    for (size_t i = 0; i < topic->readers.count; i++) {
        struct rj_census_reader *reader = &topic->readers.items[i];
        size_t at = earlier != NULL ? RJ_ARRAY_RANK(&earlier->readers, reader->group_id) : 0;
        bool known = earlier != NULL && at < earlier->readers.count &&
                     earlier->readers.items[at].group_id == reader->group_id;
        consider(all, &reader->out, known ? &earlier->readers.items[at].out : NULL,
                 (double)reader->backlog.lag);
    }
}

void rj_ledger_enter(struct rj_ledger *ledger, struct rj_census *census, uint64_t taken_ns)
{
    const struct rj_census *old = ledger->census;
    uint64_t elapsed_ns = taken_ns - ledger->rated_ns;
    struct candidates topics = {.seconds =
                                    elapsed_ns >= MIN_RATE_NS ? (double)elapsed_ns / 1e9 : 0};
    struct candidates readers = topics;
    for (size_t i = 0, at = 0; i < census->topics.count; i++) {
        struct rj_census_topic *topic = &census->topics.items[i];
        while (old != NULL && at < old->topics.count && old->topics.items[at].id < topic->id) {
            at++;
        }
        bool known = old != NULL && at < old->topics.count && old->topics.items[at].id == topic->id;
        const struct rj_census_topic *earlier = known ? &old->topics.items[at] : NULL;
        bool dead = topic->in.messages > 0 && rj_topic_is_dlq(rj_slice_of_text(topic->name));
        consider(&topics, &topic->in, known ? &earlier->in : NULL, dead ? DEAD_LETTER_SCORE : 0);
        consider_readers(&readers, topic, earlier);
    }
    if (topics.failed || readers.failed) {
        rj_census_destroy(census);
    } else {
        choose(&topics, ledger->max_named, &ledger->unnamed_in);
        choose(&readers, ledger->max_named, &ledger->unnamed_out);
        rj_census_destroy(ledger->census);
        ledger->census = census;
        ledger->taken_ns = taken_ns;
        ledger->rated_ns = topics.seconds > 0 ? taken_ns : ledger->rated_ns;
    }
    free(topics.items);
    free(readers.items);
}

static void await_census(struct rj_ledger *ledger)
{
    uint64_t waited_ns = rj_min(rj_clock_mono_ns() - ledger->started_ns, PATIENCE_NS);
    if (!rj_errand_wait(ledger->counting, (PATIENCE_NS - waited_ns) / RJ_NS_PER_MS)) {
        return;
    }
    uint64_t took_ns = ledger->counting->ended_ns - ledger->started_ns;
    struct rj_census *census = rj_census_finish(ledger->counting);
    ledger->counting = NULL;
    ledger->reuse_until_ns = ledger->started_ns + REUSE_FACTOR * rj_min(took_ns, PATIENCE_NS);
    if (census != NULL) {
        rj_ledger_enter(ledger, census, ledger->started_ns + took_ns / 2);
    }
}

void rj_ledger_open(struct rj_ledger *ledger, struct rj_plant *plant)
{
    (void)pthread_mutex_lock(&ledger->lock);
    if (ledger->counting != NULL) {
        await_census(ledger);
    }
    uint64_t now_ns = rj_clock_mono_ns();
    if (ledger->counting == NULL && now_ns >= ledger->reuse_until_ns &&
        rj_plant_standing(plant) == RJ_OK) {
        ledger->started_ns = now_ns;
        if ((ledger->counting = rj_census_start(plant)) != NULL) {
            await_census(ledger);
        }
    }
}

void rj_ledger_close(struct rj_ledger *ledger)
{
    (void)pthread_mutex_unlock(&ledger->lock);
}
