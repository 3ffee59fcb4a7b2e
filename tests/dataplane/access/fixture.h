/* A fresh broker for each test, with a connection and the account "shop". */
#pragma once
#include "tests/dataplane/access/rig.h"

#define fresh_test(name) cmocka_unit_test_setup_teardown(name, start, stop)

static struct rj_test_broker *broker;
static struct rj_test_peer *peer;

static inline int start(void **state)
{
    (void)state;
    broker = rj_rig_create("i i d dw");
    rj_test_broker_start(broker);
    peer = rj_test_connect(broker);
    rj_rig_add_account(peer, "shop");
    return 0;
}

static inline int stop(void **state)
{
    (void)state;
    rj_test_broker_destroy(broker);
    return 0;
}
