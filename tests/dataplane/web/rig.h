/* Two web transports on test transports, with users that keep what they receive. */
#pragma once
#include "codec/base/builder.h"
#include "dataplane/web/web.h"
#include "tests/support/test_transport.h"

#define WEB_CORES 2
#define WEB_USERS 8
#define WEB_MAX_CONNECTIONS 16

struct web_user {
    struct rj_stream stream;
    struct web_rig *rig;
    struct rj_transport *transport;
    struct rj_address remote;
    struct rj_builder received;
    bool ended;
    enum rj_err end;
    bool closing;
    bool closed;
};

struct web_rig {
    struct web_core {
        struct rj_doorbell bell;
        struct web_rig *rig;
        struct rj_transport *below;
        unsigned number;
    } cores[WEB_CORES];
    struct rj_web *webs[WEB_CORES];
    struct rj_web_settings settings;
    struct rj_stream_events events;
    struct rj_admission *admission;
    struct rj_pool *pool;
    uint64_t now_ns;
    bool closes_on_end; /* As a real user does. It starts as true. */
    unsigned user_count;
    struct web_user users[WEB_USERS];
};

struct web_rig *web_rig_create(void);
/* Stops it, and asserts that everything has been given back. */
void web_rig_destroy(struct web_rig *rig);

void web_rig_settle(struct web_rig *rig);
void web_rig_run_for(struct web_rig *rig, uint64_t ms);
struct rj_test_client *web_rig_connect(struct web_rig *rig, unsigned core);

/* Adds whole frames to the user's output, in blocks of `block_bytes`. */
void web_user_write(struct web_user *user, struct rj_slice frames, size_t block_bytes);
void web_user_close(struct web_user *user);
