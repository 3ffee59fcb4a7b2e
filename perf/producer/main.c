/* Measures what libramjet's asynchronous producer costs: sends 1 KiB messages as fast as they are
 * taken, and prints a line of JSON for each run, with the messages per second of this process's
 * CPU.
 *
 *     producer-bench NAMESERVER TOPIC WARM_UP_SECONDS RUN_SECONDS RUNS */
#include <ramjet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BODY_BYTES 1024
#define SENDS_PER_LOOK 256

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
        printf("{\"messages\": %ld, \"errors\": %ld, \"rate\": %.0f, \"wall_rate\": %.0f}\n",
               tally.stored, tally.errors,
               (double)tally.stored / (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - cpu_before),
               (double)tally.stored / (seconds_of(CLOCK_MONOTONIC) - started));
    }
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        (void)fprintf(stderr, "usage: %s NAMESERVER TOPIC WARM_UP_SECONDS RUN_SECONDS RUNS\n",
                      argv[0]);
        return 2;
    }
    static const char body[BODY_BYTES];
    struct ramjet_message message = {argv[2], body, sizeof body, .tag = "TagA"};
    struct ramjet_options options = {.nameservers = argv[1], .timeout_ms = 60000};
    struct ramjet_error error;
    struct ramjet_client *client = ramjet_open(&options, &error);
    bool ok = client != NULL && run(client, &message, strtod(argv[3], NULL), false, &error);
    for (long runs = strtol(argv[5], NULL, 10); ok && runs > 0; runs--) {
        ok = run(client, &message, strtod(argv[4], NULL), true, &error);
    }
    if (!ok) {
        (void)fprintf(stderr, "%s\n", error.text);
    }
    ramjet_close(client);
    return !ok;
}
