/* A test broker that requires accounts, and signed requests to it. Each account's secret is its
 * name followed by "-secret". */
#pragma once
#include "tests/support/test.h"
#include "tests/support/test_peer.h"

#define RJ_RIG_ADMIN "admin"

/* Not yet started. */
struct rj_test_broker *rj_rig_create(const char *plan);

/* Sends the request, signed with `secret`, and returns its opaque. It steps nothing. */
int32_t rj_rig_post_with(struct rj_test_peer *peer, const char *account, const char *secret,
                         struct rj_test_request request);
int32_t rj_rig_post(struct rj_test_peer *peer, const char *account, struct rj_test_request request);
const struct rj_command *rj_rig_ask(struct rj_test_peer *peer, const char *account,
                                    struct rj_test_request request);

/* The request with this body, in which ' stands for ". */
RJ_PRINTF(2, 3)
struct rj_test_request rj_rig_json(struct rj_test_request request, const char *format, ...);

/* The administrator does these, and they must succeed. */
void rj_rig_add_account(struct rj_test_peer *peer, const char *account);
/* `members` are those of the body, such as "'userStatus':'disable'". */
void rj_rig_update(struct rj_test_peer *peer, const char *account, const char *members);
void rj_rig_allow(struct rj_test_peer *peer, const char *account, const char *resource,
                  unsigned actions);
void rj_rig_deny(struct rj_test_peer *peer, const char *account, const char *resource,
                 unsigned actions);
void rj_rig_clear_rules(struct rj_test_peer *peer, const char *account);

/* The count of refusals for `reason`, or for any with NULL. */
uint64_t rj_rig_refusals(struct rj_test_broker *broker, const char *reason);

/* Sends a message to queue 0 as the administrator, and returns its position in the log. */
uint64_t rj_rig_store(struct rj_test_peer *peer, const char *topic, const char *properties,
                      int64_t *queue_offset);
