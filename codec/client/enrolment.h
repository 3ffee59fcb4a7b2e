/* Keeps a broker registered with one name server, over one connection at a time: every topic at
 * the start and every 30 seconds, and changed topics at once. In between it asks for routes.
 * Thread: one owner. No I/O and no clock: bytes and the time go in, and bytes come out. */
#pragma once
#include "codec/client/frames.h"
#include "codec/client/request.h"
#include "codec/rocketmq/registration.h"

#define RJ_ENROLMENT_REFRESH_NS (30 * RJ_NS_PER_S)
#define RJ_ENROLMENT_TIMEOUT_NS (10 * RJ_NS_PER_S)
#define RJ_ENROLMENT_TOPICS_PER_CALL 2000
/* The field by which a name server knows a registration from its own process. */
#define RJ_ENROLMENT_RUN_FIELD "ramjetRun"

struct rj_enrolment;

/* Where the topics come from. Changes to them are counted from 0. */
struct rj_topic_source {
    uint64_t (*changes)(struct rj_topic_source *source);
    /* Calls rj_enrolment_add for at least the topics of the changes from `since` on, and for all
     * when that is RJ_NEVER. */
    void (*list)(struct rj_topic_source *source, uint64_t since, struct rj_enrolment *to);
    /* The next topic whose route is wanted, or an empty slice. Each gets one call of `answer`, with
     * an empty route if there is none. */
    struct rj_slice (*question)(struct rj_topic_source *source);
    void (*answer)(struct rj_topic_source *source, struct rj_slice route);
};

/* Borrowed for as long as the enrolment lives. */
struct rj_enrolling_broker {
    const char *cluster;
    const char *name;
    const char *address;
    int64_t run;   /* Differs between processes. */
    int64_t epoch; /* Of its leadership in a replica group. A name server keeps the latest. */
    struct rj_voice voice;
};

struct rj_enrolment {
    struct rj_builder output; /* The owner sends it, and reports that with rj_enrolment_sent. */
    uint64_t announced;       /* How many changes the name server has acknowledged. */
    bool registered;          /* It has acknowledged every topic at least once. */
    bool left;                /* It has acknowledged the farewell. */
    char problem[192];        /* Why the last call failed. */

    struct rj_enrolling_broker broker;
    struct rj_topic_source *source;
    struct rj_data_version version;
    struct rj_frames input;
    struct rj_builder backlog; /* The topics of this round. */
    size_t backlog_at;
    uint64_t round_changes;
    uint64_t refresh_ns;
    uint64_t called_ns; /* RJ_NEVER while no reply is due. */
    int32_t opaque;
    bool asking; /* The call is for a route. */
    bool leaving;
    bool said_farewell;
};

/* For a connection that has just been made. */
void rj_enrolment_init(struct rj_enrolment *enrolment, const struct rj_enrolling_broker *broker,
                       struct rj_topic_source *source, struct rj_time now);
void rj_enrolment_fini(struct rj_enrolment *enrolment);

/* After an error from either of these, `problem` is set and the owner closes the connection. */

/* Makes the call that is due, if any. Call it after any news, and at the deadline. */
RJ_MUST_USE enum rj_err rj_enrolment_step(struct rj_enrolment *enrolment, uint64_t now_ns);
RJ_MUST_USE enum rj_err rj_enrolment_receive(struct rj_enrolment *enrolment, struct rj_slice bytes);

void rj_enrolment_sent(struct rj_enrolment *enrolment, size_t bytes);
uint64_t rj_enrolment_deadline_ns(const struct rj_enrolment *enrolment);
/* The next call unregisters the broker. */
void rj_enrolment_leave(struct rj_enrolment *enrolment);

/* For the source. It copies the name. */
void rj_enrolment_add(struct rj_enrolment *enrolment, const struct rj_registered_topic *topic);
