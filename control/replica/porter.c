/* Accepts the links of followers, and runs a relay for each on a thread of its own. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/process/host.h"
#include "control/replica/internal.h"
#include "dataplane/net/kernel_socket.h"
#include "store/os/clock.h"
#include "store/os/report.h"
#include "store/replica/relay.h"

#define MAX_CALLERS 64
#define RETRY_AFTER_MS 50

struct rj_link_caller {
    struct rj_replication *replication;
    int fd;
    struct rj_channel_secret secret;
    struct rj_address host; /* With no port. */
    /* While it is a stranger, a copy of `fd`, which its thread may close at any time; or -1. */
    int handle;
    LIST_ENTRY(rj_link_caller) among_strangers;
};

/* The lock is held. */
static void strike_off(struct rj_link_caller *caller)
{
    if (caller->handle >= 0) {
        LIST_REMOVE(caller, among_strangers);
        (void)close(caller->handle);
        caller->handle = -1;
    }
}

/* The lock is held. Its thread soon ends. */
static void turn_out(struct rj_link_caller *stranger)
{
    (void)shutdown(stranger->handle, SHUT_RDWR);
    strike_off(stranger);
}

/* The lock is held. The oldest stranger of the host that has most, so that however fast one host
 * connects, another's handshake has time to finish. NULL if there is none. */
static struct rj_link_caller *least_welcome(const struct rj_replication *replication)
{
    struct rj_link_caller *chosen = NULL;
    unsigned most = 0;
    struct rj_link_caller *each = NULL;
    LIST_FOREACH (each, &replication->strangers, among_strangers) {
        unsigned count = 0;
        const struct rj_link_caller *other = NULL;
        LIST_FOREACH (other, &replication->strangers, among_strangers) {
            count += memcmp(&other->host, &each->host, sizeof each->host) == 0;
        }
        if (count >= most) {
            most = count;
            chosen = each;
        }
    }
    return chosen;
}

/* The lock is held, but for a moment. False if every caller is a member. */
static bool make_room(struct rj_replication *replication)
{
    if (replication->caller_count < MAX_CALLERS) {
        return true;
    }
    struct rj_link_caller *stranger = least_welcome(replication);
    if (stranger == NULL) {
        return false;
    }
    turn_out(stranger);
    while (replication->caller_count == MAX_CALLERS) {
        (void)pthread_cond_wait(&replication->changed, &replication->lock);
    }
    return true;
}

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

static void serve(struct rj_link_caller *caller)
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
    (void)pthread_mutex_lock(&replication->lock);
    strike_off(caller);
    (void)pthread_mutex_unlock(&replication->lock);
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

static void dismiss(struct rj_link_caller *caller)
{
    struct rj_replication *replication = caller->replication;
    (void)pthread_mutex_lock(&replication->lock);
    strike_off(caller);
    free(caller);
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
    struct rj_link_caller *caller = malloc(sizeof *caller);
    if (caller == NULL) {
        return false;
    }
    *caller = (struct rj_link_caller){.replication = replication, .fd = fd};
    bool admitted = rj_kernel_socket_ends(fd, &(struct rj_address){0}, &caller->host);
    caller->host.port = 0;
    (void)pthread_mutex_lock(&replication->lock);
    admitted = admitted && replication->member.quorum != NULL && make_room(replication) &&
               (caller->handle = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    if (admitted) {
        caller->secret = rj_replication_secret(replication);
        LIST_INSERT_HEAD(&replication->strangers, caller, among_strangers);
        replication->caller_count++;
    }
    (void)pthread_mutex_unlock(&replication->lock);
    if (!admitted) {
        free(caller);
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

/* Stopping waits for their threads. */
static void turn_all_out(struct rj_replication *replication)
{
    (void)pthread_mutex_lock(&replication->lock);
    while (!LIST_EMPTY(&replication->strangers)) {
        turn_out(LIST_FIRST(&replication->strangers));
    }
    (void)pthread_mutex_unlock(&replication->lock);
}

void *rj_porter_run(void *argument)
{
    struct rj_replication *replication = argument;
    for (;;) {
        rj_doorbell_reset(&replication->porter_bell);
        if (atomic_load(&replication->stops)) {
            turn_all_out(replication);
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
