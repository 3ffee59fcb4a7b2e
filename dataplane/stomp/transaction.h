/* A session's open transactions, and the acknowledgements that they may hold.
 * Thread: the session's I/O role. */
#pragma once
#include "dataplane/stomp/deeds.h"

/* An ACK or NACK. */
struct rj_stomp_verdict {
    uint64_t position;
    uint32_t serial; /* Of the subscription. */
    enum {
        RJ_STOMP_DONE_WITH,
        RJ_STOMP_REQUEUE,
        RJ_STOMP_GIVE_UP
    } outcome;
};

struct rj_stomp_transaction {
    struct rj_stomp_session *session;
    LIST_ENTRY(rj_stomp_transaction) in_session;
    struct rj_stomp_deeds deeds; /* Its messages. */
    struct {
        struct rj_stomp_verdict *items;
        size_t count;
        size_t capacity;
    } verdicts;
    uint64_t charged_bytes;
    bool spoilt; /* One of its frames was refused, so it can only be aborted. */
    uint32_t id_bytes;
    uint8_t id[];
};

/* The one that the frame names, or NULL. */
struct rj_stomp_transaction *rj_stomp_transaction_of(const struct rj_stomp_session *session,
                                                     const struct rj_stomp_frame *frame);
void rj_stomp_transaction_destroy(struct rj_stomp_transaction *transaction);

/* Each answers the frame, which names a transaction, and gives its plan. */
uint64_t rj_stomp_defer_message(struct rj_stomp_session *session, struct rj_request *req,
                                const struct rj_record *record, unsigned use);
uint64_t rj_stomp_defer_verdict(struct rj_stomp_session *session, struct rj_request *req,
                                struct rj_stomp_verdict verdict);

/* ack.c. Ends the deliveries that the verdict covers, and adds what that means for the store. */
void rj_stomp_settle(struct rj_stomp_session *session, struct rj_stomp_verdict verdict,
                     struct rj_stomp_deeds *deeds);
/* Hands the deeds to the request, whose leases are given back if it fails. */
void rj_stomp_entrust(struct rj_request *req, struct rj_stomp_deeds *deeds);
