/* One queue's state, and the entries that record it. Thread: the shard that owns the queue. */
#pragma once
#include "store/base/map.h"
#include "store/base/meter.h"
#include "store/queue/index.h"

#define RJ_MAX_QUEUES 65536 /* In a topic. */
#define RJ_MAX_DELAY_MS (UINT64_C(1) << 40)

/* A queue's key is its topic's id and its number. Keys fall into a fixed number of lanes, and lanes
 * are dealt to the shards, so queues of one lane share a shard under every core plan. */
#define RJ_LANES 256
#define RJ_TIMER_TOPICS (UINT64_C(1) << 47)
/* The store's own topics are those of the timers, and these. */
#define RJ_HALF_TOPIC (RJ_TIMER_TOPICS + 2 * RJ_MAX_DELAY_MS)
#define RJ_ROLLBACK_TOPIC (RJ_HALF_TOPIC + 1)
#define RJ_START_TOPICS (RJ_HALF_TOPIC + 2)
#define RJ_START_SLOTS 8
/* Plus the id of the topic whose messages were resumed. */
#define RJ_RESUMED_TOPICS (RJ_TIMER_TOPICS + RJ_TIMER_TOPICS / 2)

static inline uint64_t rj_queue_key(uint64_t topic_id, uint32_t number)
{
    return topic_id * RJ_MAX_QUEUES + number;
}

static inline uint64_t rj_key_topic(uint64_t key)
{
    return key / RJ_MAX_QUEUES;
}

static inline uint32_t rj_key_number(uint64_t key)
{
    return (uint32_t)(key % RJ_MAX_QUEUES);
}

static inline unsigned rj_key_lane(uint64_t key)
{
    return (unsigned)((rj_key_topic(key) + key) % RJ_LANES);
}

static inline unsigned rj_key_shard(uint64_t key, unsigned shard_count)
{
    return rj_key_lane(key) % shard_count;
}

/* The queue of one of the store's own topics that is in `lane`. */
static inline uint64_t rj_key_in_lane(uint64_t topic_id, unsigned lane)
{
    return rj_queue_key(topic_id, (uint32_t)((lane - topic_id) % RJ_LANES));
}

/* The queue in which messages for `target` wait for `delay_ms`. It is in the target's lane, and
 * since all in it wait equally long, they fall due in its order. */
static inline uint64_t rj_timer_key(uint64_t target, uint64_t delay_ms)
{
    return rj_key_in_lane(RJ_TIMER_TOPICS + delay_ms, rj_key_lane(target));
}

static inline bool rj_key_is_own(uint64_t key)
{
    return rj_key_topic(key) >= RJ_TIMER_TOPICS;
}

static inline bool rj_key_is_timer(uint64_t key)
{
    return rj_key_is_own(key) && rj_key_topic(key) < RJ_HALF_TOPIC;
}

/* Whether a message that waits in the store's own queue `key` can be meant for `target`. */
static inline bool rj_key_can_deliver(uint64_t key, uint64_t target)
{
    return rj_key_lane(target) == rj_key_lane(key) && !rj_key_is_own(target);
}

/* The group that reads the store's own queues. The catalog's ids start after it. */
#define RJ_TIMER_GROUP 0

#define RJ_MAX_NOTE_BYTES 4096

/* What a client has stored with an offset. */
struct rj_note {
    size_t len;
    uint8_t bytes[];
};

/* How far one group has consumed. */
struct rj_group_progress {
    uint64_t group_id;
    uint64_t offset;    /* The newest, which may not be committed yet. */
    uint64_t seen_ms;   /* The running time of the newest. */
    uint64_t committed; /* RJ_NEVER before the first is. */
    uint64_t logged_at;
    struct rj_note *note;     /* The committed one, or NULL. */
    struct rj_leases *leases; /* The shard's, or NULL. */
    uint64_t leases_end;      /* Entries before this position have reached them already. */
    bool reset; /* An operator has set `offset`, and the consumer is yet to learn of it. */
};

static inline struct rj_slice rj_group_progress_note(const struct rj_group_progress *progress)
{
    const struct rj_note *note = progress->note;
    return note != NULL ? rj_slice_of(note->bytes, note->len) : rj_slice_of(NULL, 0);
}

/* What one group has been handed since the broker started. */
struct rj_reading {
    uint64_t group_id;
    uint64_t next_offset;
    uint64_t bytes;
    struct rj_meter delivered;
};

/* The largest message in each class of size but the last, as in RocketMQ's metrics. */
#define RJ_SIZE_BOUNDS 1024, 4096, 524288, 1048576, 2097152, 4194304
#define RJ_SIZE_CLASSES 7

/* What a queue has gained since the broker started. */
struct rj_gains {
    uint64_t bytes;
    uint64_t messages[RJ_SIZE_CLASSES];
};

/* The messages of a batch count as being alike. */
static inline void rj_gains_add(struct rj_gains *gains, uint64_t count, uint64_t bytes)
{
    static const uint64_t bounds[RJ_SIZE_CLASSES - 1] = {RJ_SIZE_BOUNDS};
    size_t size = 0;
    while (size < RJ_COUNT_OF(bounds) && bytes > bounds[size] * count) {
        size++;
    }
    gains->bytes += bytes;
    gains->messages[size] += count;
}

struct rj_queue {
    struct rj_map_node node;
    uint64_t next_offset; /* For the next append. */
    uint64_t max_offset;  /* After the last committed message. */
    uint64_t last_time_ms;
    struct rj_index index;
    uint32_t unspilled;    /* Items added since the index was last checked for a page. */
    bool grown;            /* It is on the shard's list of watched queues that have grown. */
    bool flashes;          /* The dispatcher's own; it is watched from elsewhere. */
    bool signals;          /* The dispatcher's own; it has `beacons`. */
    bool has_resets;       /* Some group's `reset` may be set. */
    void *watchers;        /* The dispatcher's own; not NULL while something waits for a message. */
    uint64_t logged_at;    /* The log from here on is enough to know the offsets. */
    struct rj_gains gains; /* The last member that a send touches. */

    uint64_t min_offset;
    uint64_t first_position; /* No message from `min_offset` on lies before it. */
    bool fenced;             /* Damage has moved its end on, and the log does not say so yet. */
    uint64_t swept;          /* The last round of retention that has dealt with it. */
    uint64_t weight_bytes;   /* As the shard last counted it. */
    /* For a timer queue. */
    uint64_t taken; /* The timers before it have left, or are in a batch that is about to. */
    bool batched;   /* That batch has some. */
    bool bypassed;  /* A timer has been too early for it since it last took one. */
    bool scheduled; /* It has an alarm. */
    struct {
        struct rj_group_progress *items; /* By group id. */
        size_t count;
        size_t capacity;
    } groups;
    struct {
        struct rj_reading *items; /* The dispatcher's own; by group id. */
        size_t count;
        size_t capacity;
    } readings;
    struct {
        uint16_t *items; /* The dispatcher's own; to flash once, when it next grows. */
        size_t count;
        size_t capacity;
    } beacons;
    /* The dispatcher's own: the last connection that read it without naming a group. */
    struct {
        uint64_t first_offset; /* The lowest that it has asked for, with no other in between. */
        uint32_t peer;
        uint32_t message_bytes; /* The mean of the last read that found any, or 0. */
    } fetcher;
};

static inline bool rj_queue_is_watched(const struct rj_queue *queue)
{
    return queue->watchers != NULL || queue->flashes || queue->signals;
}

/* Starts to fetch what a send touches. */
static inline void rj_queue_prefetch(const struct rj_queue *queue)
{
    for (size_t at = 0; at < offsetof(struct rj_queue, gains.messages[2]);
         at += RJ_CACHE_LINE_BYTES) {
        __builtin_prefetch((const char *)queue + at, 1);
    }
    __builtin_prefetch(&queue->gains.messages[1], 1);
}

struct rj_queue *rj_queue_create(uint64_t key);
void rj_queue_destroy(struct rj_queue *queue);

/* Both are valid until a group is added to the queue or dropped from it. */
struct rj_group_progress *rj_queue_progress(const struct rj_queue *queue, uint64_t group_id);
/* Adds the group if it is new. NULL when there is no memory. */
struct rj_group_progress *rj_queue_add_group(struct rj_queue *queue, uint64_t group_id);
/* Ends the group's pending reset and returns its progress, or NULL if there is none. */
const struct rj_group_progress *rj_queue_take_reset(struct rj_queue *queue, uint64_t group_id);

#define RJ_QUEUE_PAYLOAD_BYTES 16
#define RJ_PROGRESS_PAYLOAD_BYTES 8
/* The tag of a PROGRESS entry after which the group has no offset in the queue. */
#define RJ_PROGRESS_FORGOTTEN 1

struct rj_queue_bounds {
    uint64_t min_offset;
    uint64_t max_offset;
    uint64_t first_position;
};

/* Their payloads go to `memory`. */
struct rj_entry rj_queue_entry(const struct rj_queue *queue, struct rj_queue_bounds bounds,
                               uint8_t memory[RJ_QUEUE_PAYLOAD_BYTES]);
struct rj_entry rj_group_progress_entry(const struct rj_queue *queue,
                                        const struct rj_group_progress *progress, uint64_t offset,
                                        uint8_t memory[RJ_PROGRESS_PAYLOAD_BYTES]);
/* `memory` has room for the note too. */
struct rj_entry rj_noted_progress_entry(const struct rj_queue *queue,
                                        const struct rj_group_progress *progress, uint64_t offset,
                                        struct rj_slice note, uint8_t *memory);

/* Applies any entry whose key is the queue's, except those about a group. */
RJ_MUST_USE enum rj_err rj_queue_apply(struct rj_queue *queue, const struct rj_entry *entry);
/* Adds the entries that bring a new queue to this one's committed state. */
void rj_queue_save(const struct rj_queue *queue, struct rj_builder *out, uint64_t salt,
                   struct rj_page_buffer *page);
