#include "tools/libramjet/producer.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/rocketmq/heartbeat.h"
#include "store/os/clock.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/delivery.h"
#include "tools/libramjet/failure.h"

#define DEFAULT_GROUP "DEFAULT_PRODUCER"
#define DEFAULT_ATTEMPTS 3
#define DEFAULT_BUFFER_BYTES (8 * RJ_MIB)
#define DEFAULT_COMPRESS_FROM_BYTES 4096
/* Under the 10,000 sends that Apache's broker queues before it refuses them. */
#define MAX_PARCELS 8192

void rj_producer_init(struct rj_producer *producer, struct ramjet_client *client,
                      size_t buffer_bytes)
{
    producer->client = client;
    producer->max_bytes = buffer_bytes != 0 ? buffer_bytes : DEFAULT_BUFFER_BYTES;
    rj_spares_init(&producer->spares, producer->max_bytes);
    producer->heartbeat = rj_builder_growing();
    pthread_mutex_init(&producer->lock, NULL);
    pthread_cond_init(&producer->eased, NULL);
}

enum ramjet_status rj_producer_configure(struct rj_producer *producer,
                                         const struct ramjet_options *options, uint64_t seed,
                                         struct ramjet_error *error)
{
    static const enum rj_compression kinds[] = {
        [RAMJET_COMPRESS_ZLIB] = RJ_COMPRESSION_ZLIB,
        [RAMJET_COMPRESS_LZ4] = RJ_COMPRESSION_LZ4,
        [RAMJET_COMPRESS_ZSTD] = RJ_COMPRESSION_ZSTD,
    };
    (void)snprintf(producer->group, sizeof producer->group, "%s",
                   options->producer_group != NULL ? options->producer_group : DEFAULT_GROUP);
    producer->compression = kinds[options->compression];
    producer->compress_from_bytes = options->compression == RAMJET_COMPRESS_NONE ? SIZE_MAX
                                    : options->compress_from_bytes != 0
                                        ? options->compress_from_bytes
                                        : DEFAULT_COMPRESS_FROM_BYTES;
    producer->max_attempts =
        options->send_attempts != 0 ? options->send_attempts : DEFAULT_ATTEMPTS;
    producer->vip = options->vip_channel;
    producer->seed = seed;

    struct rj_slice group = rj_slice_of_text(producer->group);
    rj_heartbeat_encode(&producer->heartbeat,
                        &(struct rj_heartbeat){.client_id = rj_slice_of_text(producer->client->id),
                                               .producer_groups = &group,
                                               .producer_count = 1});
    return producer->heartbeat.failed ? rj_fail_memory(error) : RAMJET_OK;
}

void rj_producer_close(struct rj_producer *producer)
{
    pthread_mutex_lock(&producer->lock);
    producer->closing = true;
    pthread_mutex_unlock(&producer->lock);
    (void)ramjet_flush(producer->client, -1, NULL);
}

void rj_producer_fini(struct rj_producer *producer)
{
    rj_destinations_free(producer);
    rj_spares_fini(&producer->spares);
    rj_builder_fini(&producer->heartbeat);
    pthread_cond_destroy(&producer->eased);
    pthread_mutex_destroy(&producer->lock);
}

/* A parcel that is larger than the whole buffer goes alone. */
static bool has_room(const struct rj_producer *producer, size_t count, size_t bytes, size_t wanted)
{
    return count == 0 || (count < MAX_PARCELS && bytes + wanted <= producer->max_bytes);
}

/* Called with the lock held. A callback cannot wait, but it may use the room of the parcels that
 * have just ended. Time spent waiting does not count against the send. */
static bool await_room(struct rj_producer *producer, struct rj_parcel *parcel)
{
    struct rj_engine *engine = &producer->client->engine;
    if (rj_engine_may_wait(engine, NULL) != RAMJET_OK) {
        return has_room(producer, producer->count - producer->ended_count,
                        producer->bytes - producer->ended_bytes, parcel->bytes);
    }
    rj_engine_hurry(engine);
    while (!has_room(producer, producer->count, producer->bytes, parcel->bytes)) {
        if (!rj_wait_until(&producer->eased, &producer->lock, parcel->deadline_ns)) {
            return false;
        }
    }
    parcel->deadline_ns = rj_clock_mono_ns() + engine->timeout_ns;
    return true;
}

static enum ramjet_status submit(struct rj_producer *producer, struct rj_parcel *parcel,
                                 bool urgent, struct ramjet_error *error)
{
    enum ramjet_status status = RAMJET_OK;
    pthread_mutex_lock(&producer->lock);
    if (producer->closing) {
        status = rj_fail(error, RAMJET_ERR_CLOSED, "the client is closing");
    } else if (has_room(producer, producer->count, producer->bytes, parcel->bytes) ||
               await_room(producer, parcel)) {
        producer->count++;
        producer->bytes += parcel->bytes;
    } else {
        status = rj_fail(error, RAMJET_ERR_FULL,
                         "the send buffer is full, with %zu sends under way", producer->count);
    }
    pthread_mutex_unlock(&producer->lock);
    if (status != RAMJET_OK) {
        free(parcel);
        return status;
    }
    parcel->task.run = rj_delivery_start;
    rj_engine_post(&producer->client->engine, &parcel->task, urgent);
    return RAMJET_OK;
}

void rj_producer_end(struct rj_parcel *parcel, const struct ramjet_receipt *receipt,
                     const struct ramjet_error *error)
{
    struct rj_producer *producer = parcel->producer;
    const struct ramjet_hooks *hooks = &producer->client->engine.hooks;
    producer->ended_count++;
    producer->ended_bytes += parcel->bytes;
    if (hooks->after_send != NULL) {
        hooks->after_send(hooks->context, parcel->queue.topic, receipt, error);
    }
    if (parcel->sent != NULL) {
        parcel->sent(parcel->context, receipt, error);
    } else if (error != NULL) {
        rj_engine_report(&producer->client->engine, error);
    }
    rj_spares_give(&producer->spares, parcel);
}

void rj_producer_settle(struct rj_producer *producer)
{
    if (producer->ended_count == 0) {
        return;
    }
    pthread_mutex_lock(&producer->lock);
    producer->count -= producer->ended_count;
    producer->bytes -= producer->ended_bytes;
    pthread_mutex_unlock(&producer->lock);
    pthread_cond_broadcast(&producer->eased);
    producer->ended_count = producer->ended_bytes = 0;
}

struct outcome {
    struct ramjet_receipt *receipt;
    struct ramjet_error *error;
    enum ramjet_status status;
    struct rj_latch ended;
};

static void note_outcome(void *context, const struct ramjet_receipt *receipt,
                         const struct ramjet_error *error)
{
    struct outcome *outcome = context;
    if (error != NULL) {
        outcome->status = rj_fail_like(outcome->error, error);
    } else if (outcome->receipt != NULL) {
        *outcome->receipt = *receipt;
    }
    rj_latch_open(&outcome->ended);
}

enum ramjet_status rj_producer_send(struct rj_producer *producer, struct rj_parcel *parcel,
                                    struct ramjet_receipt *receipt, struct ramjet_error *error)
{
    struct outcome outcome = {receipt, error, RAMJET_OK, RJ_LATCH_INIT};
    parcel->awaited = true;
    parcel->sent = note_outcome;
    parcel->context = &outcome;
    enum ramjet_status status = rj_engine_may_wait(&producer->client->engine, error);
    if (status != RAMJET_OK) {
        free(parcel);
    } else if ((status = submit(producer, parcel, true, error)) == RAMJET_OK) {
        rj_latch_wait(&outcome.ended);
        status = outcome.status;
    }
    return status;
}

enum ramjet_status ramjet_send(struct ramjet_client *client, const struct ramjet_message *message,
                               struct ramjet_receipt *receipt, struct ramjet_error *error)
{
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_message(&client->producer, message, RJ_LITERAL(""), &parcel, error);
    return parcel != NULL ? rj_producer_send(&client->producer, parcel, receipt, error) : status;
}

enum ramjet_status ramjet_send_batch(struct ramjet_client *client,
                                     const struct ramjet_message *messages, size_t count,
                                     struct ramjet_receipt *receipt, struct ramjet_error *error)
{
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_batch(&client->producer, messages, count, &parcel, error);
    return parcel != NULL ? rj_producer_send(&client->producer, parcel, receipt, error) : status;
}

static enum ramjet_status start(struct ramjet_client *client, const struct ramjet_message *message,
                                bool oneway, ramjet_sent_fn *done, void *context,
                                struct ramjet_error *error)
{
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_message(&client->producer, message, RJ_LITERAL(""), &parcel, error);
    if (parcel == NULL) {
        return status;
    }
    parcel->oneway = oneway;
    parcel->sent = done;
    parcel->context = context;
    return submit(&client->producer, parcel, false, error);
}

enum ramjet_status ramjet_send_async(struct ramjet_client *client,
                                     const struct ramjet_message *message, ramjet_sent_fn *done,
                                     void *context, struct ramjet_error *error)
{
    return start(client, message, false, done, context, error);
}

enum ramjet_status ramjet_send_batch_async(struct ramjet_client *client,
                                           const struct ramjet_message *messages, size_t count,
                                           ramjet_sent_fn *done, void *context,
                                           struct ramjet_error *error)
{
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_batch(&client->producer, messages, count, &parcel, error);
    if (parcel == NULL) {
        return status;
    }
    parcel->sent = done;
    parcel->context = context;
    return submit(&client->producer, parcel, false, error);
}

enum ramjet_status ramjet_send_oneway(struct ramjet_client *client,
                                      const struct ramjet_message *message,
                                      struct ramjet_error *error)
{
    return start(client, message, true, NULL, NULL, error);
}

enum ramjet_status ramjet_flush(struct ramjet_client *client, int timeout_ms,
                                struct ramjet_error *error)
{
    struct rj_producer *producer = &client->producer;
    enum ramjet_status status = rj_engine_may_wait(&client->engine, error);
    if (status != RAMJET_OK) {
        return status;
    }
    uint64_t deadline_ns = rj_deadline_in(timeout_ms);
    rj_engine_hurry(&client->engine);
    pthread_mutex_lock(&producer->lock);
    while (producer->count > 0 && rj_wait_until(&producer->eased, &producer->lock, deadline_ns)) {
    }
    size_t left = producer->count;
    pthread_mutex_unlock(&producer->lock);
    return left == 0 ? RAMJET_OK
                     : rj_fail(error, RAMJET_ERR_TIMEOUT, "%zu sends are still under way", left);
}
