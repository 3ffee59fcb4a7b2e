/* A sample of each STOMP frame, and what it needs. */
#include <stdio.h>

#include "dataplane/stomp/stomp.h"
#include "tests/dataplane/access/prober.h"
#include "tests/support/test_stomp.h"

/* clang-format off */
#define TOPIC(actions) {.all = {{"Topic:Orders", actions}}}
#define ANYONE {.audience = RJ_FOR_ANYONE}
#define ANY_ACCOUNT {.audience = RJ_FOR_ANY_ACCOUNT}

static const struct sample {
    const char *command;
    const char *rest;
    struct rj_needs needs;
} samples[] = {
    {"SEND", "destination:/queue/Orders\n\nx", TOPIC(RJ_MAY_PUB)},
    {"SUBSCRIBE", "id:1\ndestination:/topic/Orders\n\n", TOPIC(RJ_MAY_SUB)},
    {"ACK", "id:1-1\n\n", ANY_ACCOUNT},
    {"NACK", "id:1-1\n\n", ANY_ACCOUNT},
    {"UNSUBSCRIBE", "id:1\n\n", ANY_ACCOUNT},
    {"BEGIN", "transaction:t\n\n", ANY_ACCOUNT},
    {"COMMIT", "transaction:t\n\n", ANY_ACCOUNT},
    {"ABORT", "transaction:t\n\n", ANY_ACCOUNT},
    {"CONNECT", "accept-version:9\n\n", ANYONE},
    {"STOMP", "accept-version:9\n\n", ANYONE},
    {"DISCONNECT", "\n", ANYONE},
    {"UNKNOWN", "\n", ANYONE},
    {"MALFORMED", "no colon\n\n", ANYONE},
};
/* clang-format on */

static const struct sample *sample_of(const struct rj_row *row)
{
    for (size_t i = 0; i < RJ_COUNT_OF(samples); i++) {
        if (strcmp(samples[i].command, row->name + strlen("STOMP_")) == 0) {
            return &samples[i];
        }
    }
    return NULL;
}

static const struct rj_needs *needs(const struct rj_row *row)
{
    const struct sample *sample = sample_of(row);
    return sample != NULL ? &sample->needs : NULL;
}

static bool is_refused(struct rj_test_peer *admin, const struct rj_row *row, const char *account,
                       const char *secret)
{
    const struct sample *sample = sample_of(row);
    uint64_t refusals = rj_rig_refusals(admin->broker, NULL);
    struct rj_test_peer *peer = rj_test_stomp_dial(admin->broker);
    if (account != NULL && sample->needs.audience != RJ_FOR_ANYONE) {
        rj_test_stomp_post(peer, "CONNECT\nlogin:%s\npasscode:%s\n\n", account, secret);
    }
    const char *answer = rj_test_stomp_ask(peer, sample->command, "%s", sample->rest);
    rj_test_client_break(peer->client);
    bool refused = rj_rig_refusals(admin->broker, NULL) > refusals;
    assert_false(refused && strcmp(answer, "RECEIPT") == 0);
    return refused;
}

const struct rj_prober rj_stomp_prober = {
    .protocol = &rj_stomp_protocol,
    .configure = rj_test_stomp_listen,
    .needs = needs,
    .is_refused = is_refused,
};
