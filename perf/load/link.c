#include "perf/load/link.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/kafka/frame.h"

/* Large enough to make system calls cheap, and small enough to stay in a core's own cache. */
#define BATCH_REQUESTS 256
#define SEALED_READ_BYTES (64 * RJ_KIB)

static bool shake_hands(struct rj_link *link, const char *address, uint64_t timeout_ns,
                        struct rj_problem *problem)
{
    struct rj_net *net = link->net;
    int brackets = address[0] == '[';
    char host[256];
    (void)snprintf(host, sizeof host, "%.*s", (int)(strrchr(address, ':') - address) - 2 * brackets,
                   address + brackets);
    link->sealed = rj_builder_growing();
    if ((link->cipher = rj_cipher_create(net->trust, host, &link->sealed)) == NULL) {
        return rj_problem_set(problem, "out of memory");
    }
    uint64_t deadline_ns = net->now(net).mono_ns + timeout_ns;
    while (rj_link_flush(link, problem)) {
        uint64_t now_ns = net->now(net).mono_ns;
        struct rj_net_socket *ready = NULL;
        if (rj_cipher_ready(link->cipher)) {
            return true;
        }
        if (now_ns >= deadline_ns) {
            return rj_problem_set(problem, "%s does not finish the TLS handshake", address);
        }
        net->wait(net, deadline_ns - now_ns, &ready, 1);
        if (!rj_link_fill(link, problem)) {
            break;
        }
    }
    return false;
}

bool rj_link_open(struct rj_link *link, struct rj_net *net, const char *address,
                  size_t max_requests, size_t head_bytes, uint64_t timeout_ns,
                  struct rj_problem *problem)
{
    size_t batch = rj_min(max_requests, BATCH_REQUESTS);
    *link = (struct rj_link){
        .heads = rj_builder_over(malloc(batch * head_bytes), batch * head_bytes),
        .pieces = calloc(2 * batch, sizeof *link->pieces),
        .room = batch,
        .batch_requests = batch,
    };
    if (link->heads.data == NULL || link->pieces == NULL) {
        rj_problem_set(problem, "out of memory");
    } else if (net->connect(net, &link->socket, address, timeout_ns, problem)) {
        link->net = net;
        if (net->trust == NULL || shake_hands(link, address, timeout_ns, problem)) {
            return true;
        }
    }
    rj_link_close(link);
    return false;
}

void rj_link_close(struct rj_link *link)
{
    if (link->net != NULL) {
        link->net->close(link->net, &link->socket);
    }
    free(link->heads.data);
    free(link->pieces);
    rj_cipher_destroy(link->cipher);
    rj_builder_fini(&link->sealed);
    rj_frames_fini(&link->input);
    *link = (struct rj_link){0};
}

static void list_heads(struct rj_link *link)
{
    if (link->heads_listed < link->heads.len) {
        link->pieces[link->piece_count++] = (struct iovec){link->heads.data + link->heads_listed,
                                                           link->heads.len - link->heads_listed};
        link->heads_listed = link->heads.len;
    }
}

void rj_link_end_request(struct rj_link *link, struct rj_slice shared)
{
    RJ_ASSERT(link->room > 0 && !link->heads.failed);
    link->room--;
    if (shared.len != 0) {
        list_heads(link);
        link->pieces[link->piece_count++] = (struct iovec){(void *)shared.data, shared.len};
    }
}

static bool report_closed(struct rj_problem *problem)
{
    return rj_problem_set(problem, "the server closed the connection");
}

static void empty_batch(struct rj_link *link)
{
    link->heads.len = link->heads_listed = link->piece_count = link->pieces_written = 0;
    link->room = link->batch_requests;
}

static bool flush_sealed(struct rj_link *link, struct rj_problem *problem)
{
    for (size_t i = 0; i < link->piece_count; i++) {
        if (!rj_cipher_seal(link->cipher,
                            rj_slice_of(link->pieces[i].iov_base, link->pieces[i].iov_len))) {
            return rj_problem_set(problem, "out of memory");
        }
    }
    empty_batch(link);
    if (link->sealed.len == 0) {
        return true;
    }
    struct iovec rest = {link->sealed.data + link->sealed_written,
                         link->sealed.len - link->sealed_written};
    ssize_t written = link->net->write(link->net, &link->socket, &rest, 1);
    if (written < 0) {
        return report_closed(problem);
    }
    link->sealed_written += (size_t)written;
    if (!link->socket.blocked) {
        link->sealed.len = link->sealed_written = 0;
    }
    return true;
}

bool rj_link_flush(struct rj_link *link, struct rj_problem *problem)
{
    list_heads(link);
    if (link->cipher != NULL) {
        return flush_sealed(link, problem);
    }
    if (link->piece_count == 0) {
        return true;
    }
    struct iovec *piece = link->pieces + link->pieces_written;
    ssize_t written =
        link->net->write(link->net, &link->socket, piece, link->piece_count - link->pieces_written);
    if (written < 0) {
        return report_closed(problem);
    }
    if (!link->socket.blocked) {
        empty_batch(link);
        return true;
    }
    size_t rest = (size_t)written;
    for (; rest >= piece->iov_len; piece++) {
        rest -= piece->iov_len;
        link->pieces_written++;
    }
    *piece = (struct iovec){(uint8_t *)piece->iov_base + rest, piece->iov_len - rest};
    return true;
}

static bool fill_sealed(struct rj_link *link, struct rj_problem *problem)
{
    uint8_t sealed[SEALED_READ_BYTES];
    ssize_t got = link->net->read(link->net, &link->socket, sealed, sizeof sealed);
    if (got < 0) {
        return report_closed(problem);
    }
    return rj_cipher_unseal(link->cipher, rj_slice_of(sealed, (size_t)got), &link->input) ==
               RJ_OK ||
           rj_problem_set(problem, "the server: %s", rj_cipher_problem(link->cipher));
}

bool rj_link_fill(struct rj_link *link, struct rj_problem *problem)
{
    if (link->cipher != NULL) {
        return fill_sealed(link, problem);
    }
    size_t room = 0;
    uint8_t *to = rj_frames_room(&link->input, &room);
    if (to == NULL) {
        return rj_problem_set(problem, "out of memory");
    }
    ssize_t got = link->net->read(link->net, &link->socket, to, room);
    if (got < 0) {
        return report_closed(problem);
    }
    rj_frames_fill(&link->input, (size_t)got);
    return true;
}

bool rj_link_next_reply(struct rj_link *link, struct rj_command *out, struct rj_problem *problem)
{
    enum rj_err err = RJ_OK;
    while ((err = rj_frames_next(&link->input, out)) == RJ_OK) {
        if (out->flag & RJ_COMMAND_REPLY) {
            return true;
        }
    }
    return err != RJ_ERR_WAIT &&
           rj_problem_set(problem, "the server sent what is not a Remoting frame: %s",
                          rj_err_text(err));
}

bool rj_link_next_response(struct rj_link *link, struct rj_slice *frame, struct rj_problem *problem)
{
    *frame = rj_link_unread(link);
    size_t bytes = 0;
    enum rj_err err = rj_kafka_frame_bytes(*frame, &bytes);
    if (err == RJ_ERR_TRUNCATED || (err == RJ_OK && bytes > frame->len)) {
        return false;
    }
    if (err != RJ_OK || bytes < 2 * sizeof(int32_t)) {
        return rj_problem_set(problem, "the server sent what is not a Kafka response");
    }
    frame->len = bytes;
    link->input.start += bytes;
    return true;
}

bool rj_link_await(struct rj_link *link, uint64_t deadline_ns, struct rj_problem *problem)
{
    uint64_t now_ns = link->net->now(link->net).mono_ns;
    if (rj_problem_found(problem) || now_ns >= deadline_ns || !rj_link_flush(link, problem)) {
        return false;
    }
    struct rj_net_socket *ready = NULL;
    link->net->wait(link->net, deadline_ns - now_ns, &ready, 1);
    return rj_link_fill(link, problem);
}
