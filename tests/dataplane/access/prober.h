/* How rows_test.c reaches the rows of one protocol. A protocol without a prober fails that test,
 * and so does a row without a sample. What a sample needs is stated here afresh, and not read from
 * the row, so that the two check each other. */
#pragma once
#include "tests/dataplane/access/rig.h"

#define RJ_MAX_NEEDS 3

enum rj_audience {
    RJ_FOR_RIGHT_HOLDERS, /* Accounts that meet all the needs, of which there is at least one. */
    RJ_FOR_ANYONE,
    RJ_FOR_ANY_ACCOUNT,
    RJ_FOR_SUPER_USERS,
};

struct rj_needs {
    enum rj_audience audience;
    struct rj_need {
        const char *resource; /* Such as "Topic:Orders"; NULL ends the list. */
        unsigned actions;     /* Any one of them will do, and no other. */
    } all[RJ_MAX_NEEDS];
};

struct rj_prober {
    const struct rj_protocol *protocol;
    /* May be NULL. Adds its listener before the broker starts. */
    void (*configure)(struct rj_test_broker *broker);
    /* What the row's sample needs, or NULL if it has none. */
    const struct rj_needs *(*needs)(const struct rj_row *row);
    /* Sends the sample as `account`, or as nobody for NULL, and says whether it was refused for
     * want of a login or a right. Topic "Orders" exists, and `admin` can set up whatever else. */
    bool (*is_refused)(struct rj_test_peer *admin, const struct rj_row *row, const char *account,
                       const char *secret);
};

extern const struct rj_prober rj_remoting_prober;
extern const struct rj_prober rj_kafka_prober;
extern const struct rj_prober rj_stomp_prober;
