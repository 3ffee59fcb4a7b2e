#include "tools/cli/send/pipeline.h"

#include <pthread.h>
#include <stdlib.h>

#include "store/base/array.h"
#include "tools/cli/cluster/session.h"

/* As stored, which keeps a batch well within what both brokers take. */
#define LOT_BYTES RJ_MIB
/* In order, each lot waits out a round trip, so lots are as large as both brokers allow. */
#define ORDERED_LOT_BYTES (7 * RJ_MIB / 2)
#define STORED_OVERHEAD_BYTES 256

struct item {
    struct rj_lot *lot;
    uint64_t number;
    size_t at; /* In the lot's `bytes`, like the next two. */
    size_t body_at;
    size_t keys_at; /* 0 for the model's keys. */
    size_t len;
    struct ramjet_error *error; /* Owned; NULL unless it has failed alone. */
};

struct rj_lot {
    const struct rj_source *source;
    struct rj_builder bytes;
    struct {
        struct item *items;
        size_t count;
        size_t capacity;
    } list;
    size_t overhead_bytes; /* Of each message. */
    /* The client's thread writes these, and the items' errors, under `lock`. */
    size_t pending;
    struct ramjet_error error; /* Of the batch. */
    struct ramjet_receipt receipt;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

static const struct ramjet_error given_up = {RAMJET_ERR_CLOSED, 0,
                                             "sending had stopped after an earlier failure"};

static struct ramjet_error *copy_of(const struct ramjet_error *error)
{
    return memcpy(rj_scratch_need(malloc(sizeof *error)), error, sizeof *error);
}

static void end(struct rj_lot *lot, struct item *item, const struct ramjet_receipt *receipt,
                const struct ramjet_error *error)
{
    struct ramjet_error unsafe;
    if (receipt != NULL && receipt->reply_code != 0) {
        unsafe = (struct ramjet_error){RAMJET_ERR_TIMEOUT, receipt->reply_code,
                                       "the broker could not confirm its flush or its replica"};
        error = &unsafe;
    }
    pthread_mutex_lock(&lock);
    if (error == NULL && receipt != NULL) {
        lot->receipt = *receipt;
    } else if (error != NULL && item != NULL) {
        item->error = copy_of(error);
    } else if (error != NULL) {
        lot->error = *error;
    }
    if (--lot->pending == 0) {
        pthread_cond_signal(&ended);
    }
    pthread_mutex_unlock(&lock);
}

static void end_batch(void *lot, const struct ramjet_receipt *receipt,
                      const struct ramjet_error *error)
{
    end(lot, NULL, receipt, error);
}

static void end_one(void *item, const struct ramjet_receipt *receipt,
                    const struct ramjet_error *error)
{
    end(((struct item *)item)->lot, item, receipt, error);
}

static bool has_ended(struct rj_lot *lot, bool wait)
{
    pthread_mutex_lock(&lock);
    while (wait && lot->pending > 0) {
        pthread_cond_wait(&ended, &lock);
    }
    bool over = lot->pending == 0;
    pthread_mutex_unlock(&lock);
    return over;
}

static bool keeps_order(const struct rj_pipeline *pipeline)
{
    return pipeline->model.order_key != NULL || pipeline->model.queue != NULL;
}

/* Whether the message is at fault, so that others may fare better. */
static bool blames_message(const struct ramjet_error *error)
{
    return error->status == RAMJET_ERR_INVALID || error->reply_code == RJ_REPLY_MESSAGE_ILLEGAL;
}

static struct ramjet_message message_of(const struct rj_pipeline *pipeline, const struct item *item)
{
    const uint8_t *bytes = item->lot->bytes.data;
    struct ramjet_message message = pipeline->model;
    message.body = bytes + item->body_at;
    message.body_bytes = item->at + item->len - item->body_at;
    message.keys = item->keys_at > 0 ? (const char *)bytes + item->keys_at : message.keys;
    return message;
}

/* False if the client would not take it, and would take no other either. */
static bool send_one(struct rj_pipeline *pipeline, struct item *item, bool broken)
{
    struct ramjet_message message = message_of(pipeline, item);
    struct ramjet_error error = given_up;
    pthread_mutex_lock(&lock);
    item->lot->pending++;
    pthread_mutex_unlock(&lock);
    if (broken ||
        ramjet_send_async(rj_session_client(), &message, end_one, item, &error) != RAMJET_OK) {
        end_one(item, NULL, &error);
        return blames_message(&error);
    }
    return true;
}

static bool is_over_rate(const struct ramjet_error *error)
{
    return error != NULL && error->reply_code == RJ_REPLY_FLOW_CONTROL && !rj_cli_interrupted();
}

/* Sends those of an ended lot's items again that a rate limit has refused, until none is. */
static void outlast_rate(struct rj_pipeline *pipeline, struct item *items, size_t count)
{
    for (bool again = true; again;) {
        again = false;
        bool broken = false;
        for (struct item *item = items; item < items + count; item++) {
            if (is_over_rate(item->error)) {
                free(item->error);
                item->error = NULL;
                broken |= !send_one(pipeline, item, broken);
                again = true;
            }
        }
        (void)has_ended(items->lot, true);
    }
}

static void send_singly(struct rj_pipeline *pipeline, struct rj_lot *lot)
{
    bool broken = false;
    for (size_t i = 0; i < lot->list.count; i++) {
        struct item *item = &lot->list.items[i];
        broken |= !send_one(pipeline, item, broken);
        if (keeps_order(pipeline)) {
            (void)ramjet_flush(rj_session_client(), -1, NULL);
            (void)has_ended(lot, true);
            outlast_rate(pipeline, item, 1);
            broken |= item->error != NULL;
        }
    }
}

static void send_batch(struct rj_pipeline *pipeline, struct rj_lot *lot)
{
    struct ramjet_message *messages = rj_scratch_need(calloc(lot->list.count, sizeof *messages));
    for (size_t i = 0; i < lot->list.count; i++) {
        messages[i] = message_of(pipeline, &lot->list.items[i]);
    }
    struct ramjet_error error;
    lot->pending = 1;
    if (ramjet_send_batch_async(rj_session_client(), messages, lot->list.count, end_batch, lot,
                                &error) != RAMJET_OK) {
        end_batch(lot, NULL, &error);
    }
    free(messages);
}

/* Waits for the lot's end. The client backs off from a rate limit only until its timeout. */
static void see_through(struct rj_pipeline *pipeline, struct rj_lot *lot)
{
    while (has_ended(lot, true) && is_over_rate(&lot->error) && !pipeline->stopped) {
        lot->error = (struct ramjet_error){0};
        send_batch(pipeline, lot);
    }
    if (has_ended(lot, true) && blames_message(&lot->error) && lot->list.count > 1) {
        /* None of the batch is stored, so its messages can be tried alone to find the culprit. */
        lot->error = (struct ramjet_error){0};
        send_singly(pipeline, lot);
        (void)has_ended(lot, true);
    }
    if (!pipeline->stopped) {
        outlast_rate(pipeline, lot->list.items, lot->list.count);
    }
}

/* Waits for the oldest lot, and enters it in the ledger. */
static void settle_oldest(struct rj_pipeline *pipeline)
{
    struct rj_lot *lot = pipeline->under_way[0];
    see_through(pipeline, lot);
    for (size_t i = 0; i < lot->list.count; i++) {
        struct item *item = &lot->list.items[i];
        const struct ramjet_error *error =
            lot->error.status != RAMJET_OK ? &lot->error : item->error;
        if (error == NULL) {
            rj_ledger_note_sent(pipeline->ledger, item->len);
        } else {
            rj_ledger_note_failed(
                pipeline->ledger, lot->source, item->number,
                rj_slice_after(rj_slice_of(lot->bytes.data, item->at + item->len), item->at),
                error);
            pipeline->stopped |= keeps_order(pipeline) || !blames_message(error);
        }
        free(item->error);
    }
    pipeline->ledger->receipt =
        lot->receipt.id[0] != '\0' ? lot->receipt : pipeline->ledger->receipt;
    rj_array_close(pipeline->under_way, &pipeline->count, sizeof lot, 0, 1);
    rj_builder_fini(&lot->bytes);
    free(lot->list.items);
    free(lot);
}

static void launch(struct rj_pipeline *pipeline)
{
    struct rj_lot *lot = pipeline->open;
    if (lot == NULL) {
        return;
    }
    pipeline->open = NULL;
    (void)rj_scratch_need(lot->bytes.failed ? NULL : lot);
    /* Apache's broker keeps no order among the requests of a connection. */
    size_t window = keeps_order(pipeline) ? 1 : RJ_PIPELINE_LOTS;
    while (pipeline->count >= window ||
           (pipeline->count > 0 && has_ended(pipeline->under_way[0], false))) {
        settle_oldest(pipeline);
    }
    pipeline->under_way[pipeline->count++] = lot;
    if (pipeline->stopped) {
        lot->error = given_up;
    } else if (lot->error.status == RAMJET_OK) {
        (pipeline->singly || lot->list.count == 1 ? send_singly : send_batch)(pipeline, lot);
        (void)ramjet_flush(rj_session_client(), 0, NULL); /* Or the client would wait for more. */
    }
}

static struct rj_lot *new_lot(const struct ramjet_message *model, const struct rj_source *source)
{
    struct rj_lot *lot = rj_scratch_need(calloc(1, sizeof *lot));
    lot->source = source;
    lot->bytes = rj_builder_growing();
    lot->overhead_bytes = STORED_OVERHEAD_BYTES + strlen(model->topic) +
                          (model->tag ? strlen(model->tag) : 0) +
                          (model->keys ? strlen(model->keys) : 0);
    for (size_t i = 0; i < model->property_count; i++) {
        lot->overhead_bytes +=
            strlen(model->properties[i].name) + strlen(model->properties[i].value) + 2;
    }
    return lot;
}

void rj_pipeline_add(struct rj_pipeline *pipeline, const struct rj_source *source, uint64_t number,
                     struct rj_slice text, const char *refusal)
{
    struct rj_slice separator = pipeline->key_separator;
    const uint8_t *mark = separator.len > 0 && refusal == NULL
                              ? memmem(text.data, text.len, separator.data, separator.len)
                              : NULL;
    struct rj_slice key = rj_slice_of(text.data, mark != NULL ? (size_t)(mark - text.data) : 0);
    if (separator.len > 0 && refusal == NULL) {
        refusal = mark == NULL                      ? "there is no key separator"
                  : memchr(key.data, '\0', key.len) ? "the key holds a zero byte"
                                                    : NULL;
    }
    size_t most_bytes = keeps_order(pipeline) ? ORDERED_LOT_BYTES : LOT_BYTES;
    struct rj_lot *lot = pipeline->open;
    if (lot != NULL &&
        (refusal != NULL || lot->source != source ||
         lot->bytes.len + text.len + lot->list.count * lot->overhead_bytes > most_bytes)) {
        launch(pipeline);
    }
    lot = pipeline->open =
        pipeline->open != NULL ? pipeline->open : new_lot(&pipeline->model, source);
    (void)rj_scratch_need(RJ_ARRAY_MAKE_ROOM(&lot->list) ? lot : NULL);
    struct item *item = &lot->list.items[lot->list.count++];
    *item = (struct item){.lot = lot, .number = number, .at = lot->bytes.len, .len = text.len};
    item->body_at = item->at + (mark != NULL ? key.len + separator.len : 0);
    rj_builder_put(&lot->bytes, text);
    if (key.len > 0) {
        const char *common = pipeline->model.keys;
        item->keys_at = lot->bytes.len;
        rj_builder_put(&lot->bytes, key);
        rj_builder_put(&lot->bytes, rj_slice_of(" ", common != NULL));
        rj_builder_put(&lot->bytes, rj_slice_of_text(common != NULL ? common : ""));
        rj_builder_u8(&lot->bytes, '\0');
    }
    if (refusal != NULL) {
        lot->error.status = RAMJET_ERR_INVALID;
        (void)snprintf(lot->error.text, sizeof lot->error.text, "%s", refusal);
        launch(pipeline);
    }
}

void rj_pipeline_push(struct rj_pipeline *pipeline, bool wait)
{
    launch(pipeline);
    while (pipeline->count > 0 && (wait || has_ended(pipeline->under_way[0], false))) {
        settle_oldest(pipeline);
    }
}
