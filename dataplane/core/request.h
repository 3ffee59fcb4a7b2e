/* A request, and the contract between the data plane and the processors that serve it.
 *
 * An I/O role decodes a frame into a request and sends it to a dispatcher, which calls its `step`.
 * The verdict says where the request goes next, and one thread holds it at a time. In the end it
 * returns to its I/O role, which sends the reply and reuses it.
 *
 * The frame may lie in a shared receive buffer. The dispatcher copies it out when the request waits
 * or moves, so a step keeps offsets into it, never pointers. After an append the frame is gone. */
#pragma once
#include "codec/base/address.h"
#include "codec/base/assert.h"
#include "codec/kafka/frame.h"
#include "codec/rocketmq/command.h"
#include "codec/stomp/frame.h"
#include "dataplane/access/permission.h"
#include "dataplane/core/inbox.h"
#include "dataplane/core/subject.h"
#include "dataplane/core/timing.h"
#include "dataplane/settings.h"
#include "store/base/pool.h"
#include "store/shard/shard.h"

struct rj_census;
struct rj_plant;
struct rj_request;
struct rj_resident;
struct rj_station;

/* The dispatcher that changes the catalog and owns the groups' members. */
#define RJ_COORDINATOR 0

enum rj_verdict {
    RJ_DONE,   /* The reply is set, if there is one. */
    RJ_APPEND, /* Stage `append`, and step when it is committed or refused. */
    RJ_RETRY,  /* Step again when the store has made progress, or shortly. */
    RJ_YIELD,  /* Step again in the next turn, after other requests have had this one. */
    RJ_MOVE,   /* Step on the dispatcher `owner`. */
    RJ_SLOW,   /* Step on the slow lane, which gives RJ_DONE or RJ_MOVE. */
    RJ_PARK,   /* Step when `wait.queue` grows, at `wait.deadline_ns`, or if the peer goes. */
    RJ_WATCH,  /* The same, but for `wait.beacon` rather than a queue; see beacons.h. */
    RJ_HOLD,   /* Step when the peer has read its backlog of replies. */
    RJ_CALL,   /* Send `call` to a client, and step with its answer or the lack of one. */
};

typedef enum rj_verdict rj_step_fn(struct rj_station *at, struct rj_request *req);

#define RJ_SESSION_BYTES 64

/* What every thread may know of a connection. It outlives the connection's requests. */
struct rj_peer {
    uint64_t id; /* Never reused, so it can be kept where a pointer cannot. */
    struct rj_address remote;
    struct rj_address broker; /* The address by which this peer knows the broker. */
    enum rj_service service;
    unsigned listener; /* Among the settings' listeners. */
    const struct rj_protocol *protocol;
    _Atomic rj_login login; /* For a protocol that logs in once; see guard.h. */
    _Atomic bool gone;
    _Atomic uint64_t unsent_bytes; /* In bulk replies that have been built for it. */
    /* The protocol's; see RJ_SESSION. It starts zeroed. Only the I/O role and a request that runs
     * RJ_ALONE may use it, and they never do so at once. */
    _Alignas(8) uint8_t session[RJ_SESSION_BYTES];
};

static inline unsigned rj_peer_io(uint64_t id)
{
    return (unsigned)(id % RJ_MAX_CORES);
}

enum rj_lane {
    RJ_LANE_FAST,
    RJ_LANE_SLOW
};

enum rj_row_flag {
    RJ_ROW_WAITS = 1,   /* It may park, hold or call, so it draws on the credit for waiting. */
    RJ_ROW_FOLLOWS = 2, /* It leaves state that must hear when the connection ends. */
    RJ_ROW_BULKY = 4,   /* It carries a message. One too large for that credit goes without. */
    RJ_ROW_ASIDE = 8,   /* It needs no queue and writes nothing, so a follower serves it too. */
};

/* One row of a processor table. */
struct rj_row {
    const char *name;
    rj_step_fn *process;
    /* On the I/O role: the dispatcher to start on. A wrong guess only costs a move. */
    unsigned (*route)(const struct rj_station *at, const struct rj_request *req);
    enum rj_lane lane;
    unsigned flags;
    unsigned number; /* Below RJ_MAX_ROWS, and unique over all protocols. */
    struct rj_permission permission;
};

/* Each protocol numbers its rows within a range of its own. */
enum {
    RJ_FIRST_REMOTING_ROW = 0,
    RJ_FIRST_KAFKA_ROW = 160,
    RJ_FIRST_STOMP_ROW = 224,
    RJ_MAX_ROWS = 256
};

#define RJ_REQUEST_STATE_BYTES 176
/* The room that `encode` is given. */
#define RJ_ENCODED_REPLY_BYTES 384

struct rj_request {
    struct rj_peer *peer;
    const struct rj_row *row;
    rj_step_fn *step;
    uint8_t *frame;
    uint32_t frame_bytes;
    uint8_t io;
    uint8_t owner;
    uint8_t verdict; /* The last one. */
    bool oneway : 1; /* It gets no reply, even on error. */
    bool failed : 1; /* Its reply is a refusal. */
    bool bulk : 1;   /* Its reply counts towards the peer's `unsent_bytes`. */
    bool waits : 1;  /* It has drawn on the credit for waiting. */
    bool timed : 1;  /* `timing` is in use. */
    bool errand : 1; /* It has no connection; see errand.h. */
    bool own : 1;    /* An I/O role has made it; see resident.h. */
    bool closes : 1; /* The connection ends after its reply, if any. */

    /* The reply is one of these. `reply` may go on by `next`. `encode` runs on the I/O role,
     * straight into the output. */
    struct rj_block *reply;
    size_t (*encode)(const struct rj_request *req, uint8_t to[RJ_ENCODED_REPLY_BYTES]);

    /* These start as NULL, and are released or called when the request ends. */
    struct rj_block *frame_copy;
    struct rj_block *scratch;
    void (*cleanup)(struct rj_request *req);

    struct rj_append append;
    _Alignas(8) uint8_t state[RJ_REQUEST_STATE_BYTES]; /* The processor's; see RJ_STATE. */
    union { /* The frame, as its protocol has decoded it. */
        struct rj_command command;
        struct rj_kafka_header kafka;
        struct {
            struct rj_stomp_frame stomp;
            bool stomp_in_session;
        };
    };
    rj_login login; /* Set only if accounts are required. */

    /* Not cleared between requests, and used only by those that wait. */
    TAILQ_ENTRY(rj_request) line;
    struct rj_letter letter;
    struct {
        struct rj_request *next;
        bool over;
    } order;                   /* The I/O role's. */
    uint64_t hold_above_bytes; /* It is held until the peer has no more than this unsent. */
    struct {
        struct rj_queue *queue; /* Or NULL, to wait for the deadline alone. */
        uint64_t deadline_ns;
        unsigned beacon;
        uint64_t flashes; /* The beacon's, before the request looked at any queue. */
        void **watchers;  /* The list that it is in, or NULL. */
        size_t heap_index;
        struct rj_request *previous;
        struct rj_request *next;
    } wait;
    struct {
        rj_step_fn *resume;
        uint64_t mark;
    } detour; /* For a step that stands in for the processor's, and leaves `state` to it. */
    struct {
        uint64_t peer_id;
        uint64_t timeout_ns;
        /* Runs on the callee's I/O role, and adds the frame to send. */
        enum rj_err (*compose)(const struct rj_request *req, int32_t opaque,
                               struct rj_builder *out);
        /* RJ_OK with the answer's rj_command in `scratch`; RJ_ERR_TIMEOUT, _CLOSED or _FULL. */
        enum rj_err result;
    } call;
    struct rj_timing timing;
} RJ_CACHE_ALIGNED;

TAILQ_HEAD(rj_requests, rj_request);

/* The request's `state`, as the processor's own struct. It starts with any contents. */
#define RJ_STATE(req, type)                                                                    \
    ((type *)(void *)((req)->state + 0 * sizeof(struct {                                       \
                                         static_assert(sizeof(type) <= RJ_REQUEST_STATE_BYTES, \
                                                       "the state must fit");                  \
                                         int unused;                                           \
                                     })))

/* The same for the peer's `session`. */
#define RJ_SESSION(peer, type)          \
    ((type *)(void *)((peer)->session + \
                      0 * sizeof(char[sizeof(type) <= RJ_SESSION_BYTES ? 1 : -1])))

#define RJ_STATION_ROW_COUNTERS(X)                             \
    X(requests, "ramjet_requests_total", "Requests received.") \
    X(failures, "ramjet_requests_refused_total", "Requests that ended in an error.")

/* The thread on which a step runs: an I/O role (for routes and hooks), a dispatcher or a worker. */
struct rj_station {
    struct rj_plant *plant;
    const struct rj_broker_settings *broker;
    const struct rj_catalog *catalog;
    unsigned dispatcher_count;
    unsigned number; /* Among the roles of its kind. */
    struct rj_time now;
    struct rj_pool *pool;
    struct rj_builder text; /* For building a frame, within one step. */
    struct rj_shard *shard; /* NULL except on a dispatcher. */
#define X(member, name, help) struct rj_counter member[RJ_MAX_ROWS];
    RJ_STATION_ROW_COUNTERS(X)
#undef X
};

/* One wire protocol. */
struct rj_protocol {
    const char *name;
    /* The rows of its processor table, by index from 0; NULL after the last. */
    const struct rj_row *(*row)(unsigned index);

    /* These four may be NULL. The first two make and free its state in the plant, and `destroy`
     * accepts a plant in which `create` failed or never ran. */
    enum rj_err (*create)(struct rj_plant *plant);
    void (*destroy)(struct rj_plant *plant);
    /* In each turn of each dispatcher: does what falls due with no request, and returns when that
     * next is. */
    uint64_t (*tend)(struct rj_station *at);
    /* On any thread. */
    void (*collect)(const struct rj_plant *plant, struct rj_sample_sink *sink);
    /* May be NULL too. On an RCU reader: tells a census of its producers and consumers. */
    void (*list_clients)(const struct rj_plant *plant, struct rj_census *census);

    const struct rj_resident *resident; /* Or NULL. */

    /* NULL, or its frames end with a NUL and need not state their size. It gives how many bytes to
     * skip before the next. `measure` then sees all of a frame that has come, and with
     * RJ_ERR_TRUNCATED sets `*bytes` to its size or to 0. */
    size_t (*gap)(struct rj_slice stream);
    /* On the I/O role. The size of the frame that `stream` starts with, from at most
     * RJ_FRAME_HINT_BYTES of it: RJ_ERR_TRUNCATED asks for more, and any other error closes. */
    enum rj_err (*measure)(struct rj_slice stream, size_t *bytes);
    /* On the I/O role. Decodes `frame`, and sets `row` and `oneway`. For an answer to one of our
     * calls it sets `row` to NULL and `*opaque` instead. */
    enum rj_err (*decode)(struct rj_request *req, int32_t *opaque);
    /* NULL, or it makes the protocol ordered: a connection's requests take effect, and their
     * replies leave, in the order in which they came. It runs on the I/O role once the hooks have
     * passed the request, may change its `step` and `verdict`, and returns how it runs:
     * - RJ_ALONE. It starts when all before it are answered, and no later frame is decoded until it
     *   is answered too. It may give any verdict but RJ_CALL to its own peer.
     * - A bit for each dispatcher that it visits, so that it can overlap others with the same path
     *   or, for one bit, with any one bit. It starts on the lowest and moves upwards. On each it
     *   takes effect in its first step, and it moves on only from a committed append, which may be
     *   empty. Its reply is not a bulk one. */
    uint64_t (*schedule)(struct rj_station *at, struct rj_request *req);
    /* May be NULL. On the I/O role, when the connection and all its requests have ended: frees what
     * the peer's `session` holds. */
    void (*end_session)(struct rj_peer *peer);
    /* On the I/O role, if accounts are required; NULL for a protocol that logs in once. Gives the
     * login that this request proves, or RJ_NOBODY with a refusal set. */
    rj_login (*identify)(struct rj_station *at, struct rj_request *req);
    /* May be NULL. On the I/O role, after `decode`, and only if users' hooks are loaded: tells
     * them every topic and group that the request names, and its body. */
    void (*describe)(const struct rj_request *req, struct rj_subject *subject);
    /* May be NULL. The frame has moved to `frame`. */
    void (*rebase)(struct rj_request *req);
    /* Sets a reply that refuses the request for a reason that is not the protocol's own. */
    void (*refuse)(struct rj_station *at, struct rj_request *req, enum rj_err err, const char *why);
    /* May be NULL, if the processors see to it themselves. On the I/O role, while `standing` keeps
     * the broker from serving its queues (standing.h): true for a request that goes on all the
     * same. Otherwise it has set a refusal that makes the client look elsewhere. */
    bool (*serves_aside)(struct rj_station *at, struct rj_request *req, enum rj_err standing);
    /* May be NULL. On each dispatcher in turn, once a connection has ended that had an
     * RJ_ROW_FOLLOWS request, or has one that waits. */
    void (*peer_left)(struct rj_station *at, const struct rj_peer *peer);
};

#define RJ_FRAME_HINT_BYTES 8
#define RJ_ALONE UINT64_C(0)

/* Sets the next step and gives the verdict. */
static inline enum rj_verdict rj_then(struct rj_request *req, enum rj_verdict verdict,
                                      rj_step_fn *step)
{
    req->step = step;
    return verdict;
}

static inline enum rj_verdict rj_move(struct rj_request *req, unsigned dispatcher)
{
    req->owner = (uint8_t)dispatcher;
    return RJ_MOVE;
}

/* Stages an append of `bytes`, which `fill` writes, and then steps `then`. */
static inline enum rj_verdict
rj_append_then(struct rj_request *req, enum rj_tier tier, uint64_t bytes,
               void (*fill)(struct rj_append *append, struct rj_shard *shard), rj_step_fn *then)
{
    req->append.fill = fill;
    req->append.bytes = (uint32_t)bytes;
    req->append.tier = tier;
    return rj_then(req, RJ_APPEND, then);
}

/* Steps `then` once all that this dispatcher has written is committed. */
static inline enum rj_verdict rj_await_log(struct rj_request *req, enum rj_tier tier,
                                           rj_step_fn *then)
{
    return rj_append_then(req, tier, 0, NULL, then);
}

/* Parks the request until `deadline_ns`, or until `queue` grows if it is not NULL. */
static inline enum rj_verdict rj_park(struct rj_request *req, struct rj_queue *queue,
                                      uint64_t deadline_ns)
{
    req->wait.queue = queue;
    req->wait.deadline_ns = deadline_ns;
    return RJ_PARK;
}

/* Parks it until `deadline_ns`, or until the beacon has had more than `flashes`. */
static inline enum rj_verdict rj_watch(struct rj_request *req, unsigned beacon, uint64_t flashes,
                                       uint64_t deadline_ns)
{
    req->wait.beacon = beacon;
    req->wait.flashes = flashes;
    req->wait.deadline_ns = deadline_ns;
    return RJ_WATCH;
}

/* The dispatcher that owns the queue. */
static inline unsigned rj_owner_of(const struct rj_station *at, uint64_t queue_key)
{
    return at->dispatcher_count > 1 ? rj_key_shard(queue_key, at->dispatcher_count) : 0;
}

static inline bool rj_station_owns(const struct rj_station *at, uint64_t queue_key)
{
    return rj_owner_of(at, queue_key) == at->number;
}

/* Two routes for a row. The second spreads connections over the dispatchers. */
unsigned rj_route_coordinator(const struct rj_station *at, const struct rj_request *req);
unsigned rj_route_anywhere(const struct rj_station *at, const struct rj_request *req);

/* The one way to reach every owner: the request visits the dispatchers in order, gathering as it
 * goes. Start it on dispatcher 0. True while there is a further one to RJ_MOVE to. */
static inline bool rj_tour_continues(const struct rj_station *at, struct rj_request *req)
{
    bool continues = at->number + 1 < at->dispatcher_count;
    req->owner = (uint8_t)(at->number + continues);
    return continues;
}

/* Makes `at->text` empty, and returns it. */
struct rj_builder *rj_station_text(struct rj_station *at);

static inline struct rj_slice rj_request_frame(const struct rj_request *req)
{
    return rj_slice_of(req->frame, req->frame_bytes);
}

/* Copies the frame out of the receive buffer, unless it is out or gone. False without memory. */
RJ_MUST_USE bool rj_request_keep_frame(struct rj_request *req, struct rj_pool *pool);

/* Makes a copy of `frame` the reply. Without memory for it, there is none. */
void rj_request_set_reply(struct rj_station *at, struct rj_request *req, struct rj_slice frame);
/* False for a large reply while unread ones fill the station's pool: refuse the request instead. */
bool rj_station_can_reply(struct rj_station *at, size_t bytes);

/* On a dispatcher: a block for a large reply, such as messages. When there is none to be had it
 * returns NULL, and `*verdict` is the one to give. Pass the block to rj_request_set_bulk_reply. */
struct rj_block *rj_request_take_bulk(struct rj_station *at, struct rj_request *req, size_t bytes,
                                      enum rj_verdict *verdict);
void rj_request_set_bulk_reply(struct rj_request *req, struct rj_block *block);

/* On a dispatcher: sends a frame that awaits no answer. It is dropped if the peer has gone or does
 * not read, or if memory is short. */
void rj_station_push(struct rj_station *at, uint64_t peer_id, struct rj_slice frame);

/* On a dispatcher: the first request that watches the beacon here. Go on by `wait.next`. */
const struct rj_request *rj_station_watchers(struct rj_station *at, unsigned beacon);

bool rj_station_is_stopping(const struct rj_station *at);

/* False when the request should be answered rather than wait any longer. */
static inline bool rj_request_may_park(const struct rj_station *at, const struct rj_request *req)
{
    return !rj_station_is_stopping(at) && !atomic_load(&req->peer->gone);
}

/* Releases the reply, and leaves the request with none. */
void rj_request_drop_reply(struct rj_request *req);

/* Releases all that the request holds. */
void rj_request_clear(struct rj_request *req);

RJ_MUST_USE enum rj_err rj_station_init(struct rj_station *at, struct rj_plant *plant,
                                        unsigned number, uint64_t pool_bytes);
/* Accepts a zeroed station. Every block of its pool has been released. */
void rj_station_fini(struct rj_station *at);
