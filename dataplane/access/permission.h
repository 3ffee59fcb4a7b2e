/* The words of access control: what can be done, to what, and what a row of a table asks for. */
#pragma once
#include "codec/base/basics.h"

struct rj_request;
struct rj_station;

/* Bits, which are stored. Asking for several asks for any one of them. */
enum rj_may {
    RJ_MAY_PUB = 0x01,
    RJ_MAY_SUB = 0x02,
    RJ_MAY_CREATE = 0x04,
    RJ_MAY_UPDATE = 0x08,
    RJ_MAY_DELETE = 0x10,
    RJ_MAY_GET = 0x20,
    RJ_MAY_LIST = 0x40,
    RJ_MAY_ALL = 0xff,
};

/* The numbers are stored. */
enum rj_resource {
    RJ_ON_CLUSTER,
    RJ_ON_NAMESPACE, /* Rules may name one, as in RocketMQ, but no request asks for it. */
    RJ_ON_TOPIC,
    RJ_ON_GROUP,
    RJ_ON_ANYTHING, /* In rules only. */
};

/* Proof that a caller knew an account's secret, or RJ_NOBODY. It holds no pointer, so it can be
 * kept. It stops working when the account is deleted or disabled, or gets a new secret. */
typedef uint64_t rj_login;
#define RJ_NOBODY ((rj_login)0)

enum rj_scope {
    RJ_SCOPE_UNSET,   /* The data plane does not start with such a row. */
    RJ_SCOPE_OPEN,    /* Anyone: handshakes and routes, as listed in docs/security.md. */
    RJ_SCOPE_ACCOUNT, /* Any account: the request concerns only its own connection. */
    RJ_SCOPE_NAMED,   /* An account that `check` admits, by the names in the header. */
    RJ_SCOPE_INSIDE,  /* An account, which the processor checks against each name that it finds. */
    RJ_SCOPE_CLUSTER, /* An account with one of `actions` on the cluster. */
    RJ_SCOPE_SUPER,   /* A super user. */
};

struct rj_permission {
    enum rj_scope scope;
    unsigned actions;
    /* On the I/O role; for a request that has waited and carries no message, on the dispatcher
     * again. False refuses, with a reply that it has set. */
    bool (*check)(struct rj_station *at, struct rj_request *req, unsigned actions);
};

/* Initialisers for a row's `permission`. */
/* clang-format off */
#define RJ_NEEDS_NOTHING {RJ_SCOPE_OPEN, 0, NULL}
#define RJ_NEEDS_ACCOUNT {RJ_SCOPE_ACCOUNT, 0, NULL}
#define RJ_NEEDS_NAMED(check, actions) {RJ_SCOPE_NAMED, actions, check}
#define RJ_NEEDS_INSIDE {RJ_SCOPE_INSIDE, 0, NULL}
#define RJ_NEEDS_CLUSTER(actions) {RJ_SCOPE_CLUSTER, actions, NULL}
#define RJ_NEEDS_SUPER {RJ_SCOPE_SUPER, 0, NULL}
/* clang-format on */
