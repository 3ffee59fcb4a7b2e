/* Accepts the links of followers, and runs a relay for each on a thread of its own. */
#include <errno.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/process/host.h"
#include "control/replica/internal.h"
#include "store/os/clock.h"
#include "store/os/report.h"
#include "store/replica/relay.h"

#define MAX_CALLERS 64
#define RETRY_AFTER_MS 50

struct caller {
    struct rj_replication *replication;
    int fd;
    struct rj_channel_secret secret;
};

static enum rj_err run_relay(struct rj_replication *replication, struct rj_channel *channel)
{
    struct rj_relay *relay = NULL;
    enum rj_err err =
        rj_relay_create(&replication->replica, replication->store, &replication->quorum,
                        &channel->pipe, rj_clock_mono_ns(), &relay);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_doorbell *bell = rj_relay_bell(relay);
    const struct rj_wire *wire = rj_relay_wire(relay);
    while (err == RJ_OK || err == RJ_ERR_WAIT) {
        rj_doorbell_reset(bell);
        uint64_t now_ns = rj_clock_mono_ns();
        if ((err = rj_relay_step(relay, now_ns)) == RJ_ERR_WAIT) {
            uint64_t wait_ns = rj_max(rj_wire_deadline_ns(wire), now_ns) - now_ns;
            (void)rj_doorbell_wait_on(bell, channel->fd,
                                      rj_wire_is_sending(wire) ? POLLIN | POLLOUT : POLLIN,
                                      (int)(wait_ns / RJ_NS_PER_MS) + 1);
        }
    }
    rj_relay_destroy(relay);
    return err;
}

/* False if a relay cannot begin, since it does not lead. */
static bool count_relay(struct rj_replication *replication, bool begins)
{
    (void)pthread_mutex_lock(&replication->lock);
    bool counts = !begins || replication->member.quorum != NULL;
    if (counts) {
        replication->relay_count += begins ? 1 : UINT_MAX;
        (void)pthread_cond_broadcast(&replication->changed);
    }
    (void)pthread_mutex_unlock(&replication->lock);
    return counts;
}

static void serve(const struct caller *caller)
{
    struct rj_replication *replication = caller->replication;
    struct rj_channel channel;
    char address[RJ_ADDRESS_TEXT_BYTES];
    enum rj_err err = rj_channel_answer(&channel, caller->fd, &caller->secret,
                                        4 * rj_replication_dial_ns(replication));
    if (err != RJ_OK) {
        if (err == RJ_ERR_DENIED) {
            rj_report(RJ_WARNING, "refused a link from %s: %s",
                      rj_address_format(&channel.remote, address), channel.problem);
        }
        return;
    }
    if (count_relay(replication, true)) {
        err = run_relay(replication, &channel);
        if (!atomic_load(&replication->term_ends)) {
            rj_report(RJ_INFO, "the link from %s has ended: %s",
                      rj_address_format(&channel.remote, address), rj_err_text(err));
        }
        (void)count_relay(replication, false);
    }
    rj_channel_close(&channel);
}

static void dismiss(struct caller *caller)
{
    struct rj_replication *replication = caller->replication;
    free(caller);
    (void)pthread_mutex_lock(&replication->lock);
    replication->caller_count--;
    (void)pthread_cond_broadcast(&replication->changed);
    (void)pthread_mutex_unlock(&replication->lock);
}

static void *run_caller(void *caller)
{
    serve(caller);
    OPENSSL_thread_stop(); /* Before the process may end. */
    dismiss(caller);
    return NULL;
}

/* False if nobody has taken `fd`. */
static bool welcome(struct rj_replication *replication, int fd)
{
    struct caller *caller = NULL;
    (void)pthread_mutex_lock(&replication->lock);
    if (replication->member.quorum != NULL && replication->caller_count < MAX_CALLERS &&
        (caller = malloc(sizeof *caller)) != NULL) {
        *caller = (struct caller){replication, fd, rj_replication_secret(replication)};
        replication->caller_count++;
    }
    (void)pthread_mutex_unlock(&replication->lock);
    if (caller == NULL) {
        return false;
    }
    pthread_t thread;
    if (rj_host_start_thread("rj-relay", &replication->plan->control_cpus, run_caller, caller,
                             &thread) != RJ_OK) {
        dismiss(caller);
        return false;
    }
    (void)pthread_detach(thread);
    return true;
}

void *rj_porter_run(void *argument)
{
    struct rj_replication *replication = argument;
    for (;;) {
        rj_doorbell_reset(&replication->porter_bell);
        if (atomic_load(&replication->stops)) {
            return NULL;
        }
        int fd = accept4(replication->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0 && !welcome(replication, fd)) {
            (void)close(fd);
        } else if (fd < 0 && errno == EAGAIN) {
            (void)rj_doorbell_wait_on(&replication->porter_bell, replication->listener, POLLIN, -1);
        } else if (fd < 0) {
            rj_doorbell_wait(&replication->porter_bell, RETRY_AFTER_MS);
        }
    }
}
