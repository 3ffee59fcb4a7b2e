/* STOMP: sends, alone and in transactions, to queues of its own, and takes and acknowledges them.
 * It also follows the model's topics. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/stomp/extent.h"
#include "tests/simulation/rocketmq/session.h"
#include "tests/support/test_stomp.h"

#define QUEUES 3
#define MAX_AWAITED 16
#define QUIET_MS 25000 /* Longer than any redelivery waits. */

struct letter {
    uint32_t first; /* Of its transaction, or itself. */
    uint32_t count;
    uint64_t offset; /* RJ_NEVER until it has come. */
    enum fate fate;
    bool settled; /* Its last ACK was confirmed. */
    uint64_t acked_at;
    bool after_log_failure;
};

static struct {
    struct connection connection;
    struct session admin;
    unsigned created_count;
    bool is_open;
    unsigned awaited;
    uint64_t heard_ms;
    struct {
        struct letter *items;
        size_t count;
        size_t capacity;
    } letters;
} stomp;

static RJ_PRINTF(1, 2) void put_frame(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int bytes = vasprintf(&text, format, arguments);
    va_end(arguments);
    narrate("STOMP > %.60s", text);
    rj_builder_put(connection_output(&stomp.connection), rj_slice_of(text, (size_t)bytes + 1));
    free(text);
}

static uint64_t number_in(struct rj_slice frame, const char *header)
{
    const char *text = rj_test_stomp_header(frame, header);
    expect(text != NULL, "a STOMP frame lacks %s", header);
    return strtoull(text, NULL, 10);
}

static void take_letter(struct rj_slice frame)
{
    uint64_t id = strtoull((const char *)rj_test_stomp_body(frame).data, NULL, 10);
    expect(id < stomp.letters.count, "letter %" PRIu64 " was never sent", id);
    struct letter *letter = &stomp.letters.items[id];
    uint64_t offset = number_in(frame, "x-stream-offset");
    expect(letter->fate != BARRED, "letter %" PRIu64 " was refused or aborted, and comes", id);
    expect(letter->offset == RJ_NEVER || letter->offset == offset,
           "letter %" PRIu64 " is stored twice", id);
    expect(!letter->settled || letter->acked_at <= world.leases_doubted_at,
           "letter %" PRIu64 " comes again after its ACK was confirmed", id);
    letter->offset = offset;
    letter->settled = false;
    for (uint32_t i = 0; i < letter->count; i++) {
        stomp.letters.items[letter->first + i].fate = OWED;
    }
    bool takes = world.all_delivered || !one_in(5);
    if (takes) {
        letter->acked_at = moment_now().tick;
        stomp.awaited++;
        put_frame("ACK\nid:%s\nreceipt:%" PRIu64 "a\n\n", rj_test_stomp_header(frame, "ack"), id);
    } else {
        put_frame("NACK\nid:%s\n\n", rj_test_stomp_header(frame, "ack"));
    }
}

static void take_copy(struct rj_slice frame)
{
    struct rj_slice body = rj_test_stomp_body(frame);
    struct queue *queue = model_identify(body)->queue;
    expect((uint64_t)queue->number == number_in(frame, "x-stream-queue"),
           "a copy names another queue");
    (void)model_see(queue, number_in(frame, "x-stream-offset"), body,
                    number_in(frame, "x-stream-time"));
}

static void take_answer(struct rj_slice frame, bool confirms)
{
    const char *receipt = rj_test_stomp_header(frame, "receipt-id");
    if (receipt == NULL) {
        return;
    }
    char *kind = NULL;
    struct letter *letter = &stomp.letters.items[strtoull(receipt, &kind, 10)];
    stomp.awaited--;
    if (*kind == 'a') {
        letter->settled = confirms;
        tally.stomp_acks += confirms;
        return;
    }
    if (!confirms && strstr(rj_test_stomp_header(frame, "message"), "outcome is unknown") != NULL) {
        tally.unconfirmed++;
        return;
    }
    expect(!confirms || !letter->after_log_failure, "a letter is confirmed after a failed write");
    expect(confirms || letter->fate != OWED, "a letter that has come is refused");
    for (uint32_t i = 0; i < letter->count; i++) {
        letter[i].fate = confirms ? OWED : BARRED;
    }
    tally.stomp_transactions += confirms && letter->count > 1;
}

static size_t received(struct connection *connection, struct rj_slice bytes)
{
    (void)connection;
    struct rj_stomp_extent extent;
    enum rj_err err = rj_stomp_measure(bytes, &extent);
    expect(err != RJ_ERR_MALFORMED, "the broker sends a malformed STOMP frame");
    if (err != RJ_OK) {
        return 0;
    }
    struct rj_slice frame = rj_slice_of(bytes.data, extent.bytes);
    narrate("STOMP < %.*s", (int)extent.head_bytes, (const char *)frame.data);
    stomp.heard_ms = moment_now().ms;
    if (!rj_slice_starts_with(frame, RJ_LITERAL("MESSAGE"))) {
        take_answer(frame, frame.data[0] == 'R');
    } else if (rj_test_stomp_header(frame, "ack") != NULL) {
        take_letter(frame);
    } else {
        take_copy(frame);
    }
    return frame.len;
}

static void lost(struct connection *connection)
{
    (void)connection;
    stomp.is_open = false;
    stomp.awaited = 0;
}

static void begin(void)
{
    memset(&stomp, 0, sizeof stomp);
    stomp.connection =
        (struct connection){.port = RJ_TEST_STOMP_PORT, .received = received, .lost = lost};
    network_add(&stomp.connection);
    session_begin(&stomp.admin);
}

static void open_session(bool takes_all)
{
    stomp.is_open = true;
    stomp.heard_ms = moment_now().ms;
    put_frame("CONNECT\naccept-version:1.2\n\n");
    for (int queue = 0; queue < QUEUES; queue++) {
        if (takes_all || !one_in(3)) {
            put_frame("SUBSCRIBE\nid:%d\ndestination:/queue/"
                      "s%d\nack:client-individual\nprefetch-count:%d\n\n",
                      queue, queue, 1 + (int)any_size(30));
        }
    }
    const struct queue *followed = takes_all ? NULL : model_any_queue();
    if (followed != NULL) {
        put_frame("SUBSCRIBE\nid:t\ndestination:/topic/%s\nx-stream-offset:%s\n\n",
                  followed->topic->name, one_in(2) ? "last" : "next");
    }
}

static void on_created(const struct call *call, const struct rj_command *reply)
{
    (void)call;
    stomp.created_count += succeeded(reply);
}

/* The simulation's broker creates nothing on first use. */
static bool has_queues(void)
{
    if (stomp.created_count < QUEUES && session_is_idle(&stomp.admin)) {
        char name[] = {'s', (char)('0' + stomp.created_count), '\0'};
        session_ask(&stomp.admin, rj_java_create_topic(name, 1),
                    (struct call){.answered = on_created});
    }
    return stomp.created_count == QUEUES;
}

static void act(void)
{
    if (!has_queues()) {
        return;
    }
    if (!stomp.is_open) {
        open_session(false);
    }
    if (stomp.awaited >= MAX_AWAITED) {
        return;
    }
    uint32_t first = (uint32_t)stomp.letters.count;
    uint32_t count = one_in(2) ? 1 : 2 + (uint32_t)below(4);
    bool aborts = count > 1 && one_in(5);
    char header[32] = "transaction:t";
    if (count > 1) {
        put_frame("BEGIN\ntransaction:t\n\n");
    } else {
        (void)snprintf(header, sizeof header, "receipt:%us", first);
    }
    for (uint32_t id = first; id < first + count; id++) {
        PUSH(&stomp.letters, ((struct letter){first, count, RJ_NEVER, aborts ? BARRED : IN_DOUBT,
                                              .after_log_failure = world.log_failed}));
        int queue = (int)below(QUEUES);
        put_frame("SEND\ndestination:/queue/s%d\n%s\n\n%-*u", queue, header, (int)any_size(300),
                  id);
    }
    if (aborts) {
        put_frame("ABORT\ntransaction:t\n\n");
    } else if (count > 1) {
        put_frame("COMMIT\ntransaction:t\nreceipt:%uc\n\n", first);
    }
    stomp.awaited += !aborts;
}

/* All that is owed must come, unless the seed lets damage or a full store take messages. */
static bool finish(void)
{
    if (!stomp.is_open && stomp.letters.count > 0) {
        open_session(true);
    }
    bool may_lose =
        world.flips.count > 0 || world.broker->store_settings.when_full == RJ_FULL_DROP_OLDEST;
    for (size_t id = 0; id < stomp.letters.count; id++) {
        if (stomp.letters.items[id].fate == OWED && stomp.letters.items[id].offset == RJ_NEVER) {
            return may_lose && moment_now().ms > stomp.heard_ms + QUIET_MS;
        }
    }
    return true;
}

const struct client stomp_client = {"the STOMP client", begin, act, NULL, finish};
