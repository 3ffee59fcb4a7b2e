/* A steady client on libramjet; tools/harness/steady describes what it does. */
#include <inttypes.h>
#include <pthread.h>
#include <ramjet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void report(const char *kind, long number, int32_t queue, int64_t offset)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%s %ld %" PRId32 " %" PRId64 " %" PRId64 "\n", kind, number, queue, offset,
           (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
    (void)fflush(stdout);
}

static void *read_forever(void *consumer)
{
    struct ramjet_received *got = NULL;
    while (ramjet_poll(consumer, -1, &got, NULL) == RAMJET_OK) {
        report("got", strtol(got->body, NULL, 10), got->queue.id, got->queue_offset);
        ramjet_ack(got);
    }
    return NULL;
}

static void send_one(struct ramjet_client *client, const char *topic, long number)
{
    char body[32];
    int len = snprintf(body, sizeof body, "%ld ", number);
    struct ramjet_message message = {.topic = topic, .body = body, .body_bytes = (size_t)len};
    struct ramjet_receipt receipt;
    if (ramjet_send(client, &message, &receipt, NULL) == RAMJET_OK) {
        report("sent", number, receipt.queue_id, receipt.queue_offset);
    } else {
        report("failed", number, -1, -1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        (void)fprintf(stderr, "usage: %s SERVERS SEND_TOPIC READ_TOPIC GROUP PAUSE_MS\n", argv[0]);
        return 2;
    }
    struct ramjet_error error = {.text = "cannot start a thread"};
    struct ramjet_client *client =
        ramjet_open(&(struct ramjet_options){.nameservers = argv[1]}, &error);
    struct ramjet_consumer_options options = {
        .group = argv[4],
        .subscriptions = &(struct ramjet_subscription){.topic = argv[3]},
        .subscription_count = 1,
    };
    struct ramjet_consumer *consumer =
        client != NULL ? ramjet_consumer_open(client, &options, &error) : NULL;
    pthread_t reader;
    if (consumer == NULL || pthread_create(&reader, NULL, read_forever, consumer) != 0) {
        (void)fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    long pause_ms = strtol(argv[5], NULL, 10);
    for (long number = 0;; number++) {
        nanosleep(&(struct timespec){pause_ms / 1000, pause_ms % 1000 * 1000000}, NULL);
        send_one(client, argv[2], number);
    }
}
