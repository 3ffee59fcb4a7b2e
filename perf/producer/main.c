/* Measures what libramjet's asynchronous producer costs: sends messages of each size as fast as
 * they are taken, and prints a line of JSON for each run, with the messages per second of this
 * process's CPU.
 *
 *     producer-bench NAMESERVER TOPIC RUN_SECONDS RUNS [BYTES WARM_UP_SECONDS]... */
#include <ramjet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_BODY_BYTES 65536
#define SENDS_PER_LOOK 256
#define FIXED_ARGUMENTS 5

/* Counted on the client's thread, and read after a flush. */
struct tally {
    long stored;
    long errors;
};

static void count(void *context, const struct ramjet_receipt *receipt,
                  const struct ramjet_error *error)
{
    struct tally *tally = context;
    tally->stored += receipt != NULL;
    tally->errors += error != NULL;
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool run(struct ramjet_client *client, const struct ramjet_message *message, double seconds,
                bool prints, struct ramjet_error *error)
{
    struct tally tally = {0};
    bool ok = true;
    double cpu_before = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    double started = seconds_of(CLOCK_MONOTONIC);
    do {
        for (int i = 0; ok && i < SENDS_PER_LOOK; i++) {
            ok = ramjet_send_async(client, message, count, &tally, error) == RAMJET_OK;
        }
    } while (ok && seconds_of(CLOCK_MONOTONIC) < started + seconds);
    (void)ramjet_flush(client, -1, NULL);
    if (ok && prints) {
        printf("{\"messages\": %ld, \"errors\": %ld, \"size\": %zu, \"rate\": %.0f}\n",
               tally.stored, tally.errors, message->body_bytes,
               (double)tally.stored / (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - cpu_before));
    }
    return ok;
}

int main(int argc, char **argv)
{
    if (argc < FIXED_ARGUMENTS || (argc - FIXED_ARGUMENTS) % 2 != 0) {
        (void)fprintf(stderr,
                      "usage: %s NAMESERVER TOPIC RUN_SECONDS RUNS [BYTES WARM_UP_SECONDS]...\n",
                      argv[0]);
        return 2;
    }
    static const char body[MAX_BODY_BYTES];
    struct ramjet_options options = {.nameservers = argv[1], .timeout_ms = 60000};
    struct ramjet_error error;
    struct ramjet_client *client = ramjet_open(&options, &error);
    bool ok = client != NULL;
    for (int at = FIXED_ARGUMENTS; ok && at < argc; at += 2) {
        size_t bytes = strtoul(argv[at], NULL, 10);
        struct ramjet_message message = {argv[2], body, bytes < sizeof body ? bytes : sizeof body,
                                         .tag = "TagA"};
        ok = run(client, &message, strtod(argv[at + 1], NULL), false, &error);
        for (long runs = strtol(argv[4], NULL, 10); ok && runs > 0; runs--) {
            ok = run(client, &message, strtod(argv[3], NULL), true, &error);
        }
    }
    if (!ok) {
        (void)fprintf(stderr, "%s\n", error.text);
    }
    ramjet_close(client);
    return !ok;
}
