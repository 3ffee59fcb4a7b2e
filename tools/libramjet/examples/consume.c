/* Prints COUNT messages as a member of a group, and answers those that are requests:
 * consume NAMESERVER TOPIC GROUP COUNT */
#include <ramjet.h>
#include <stdio.h>
#include <stdlib.h>

static bool consume(struct ramjet_client *client, struct ramjet_consumer *consumer, long count,
                    struct ramjet_error *error)
{
    for (; count > 0; count--) {
        struct ramjet_received *message = NULL;
        if (ramjet_poll(consumer, -1, &message, error) != RAMJET_OK) {
            return false;
        }
        puts(message->body);
        if (ramjet_received_property(message, "REPLY_TO_CLIENT") != NULL &&
            ramjet_reply(client, message, "done", 4, error) != RAMJET_OK) {
            (void)fprintf(stderr, "%s\n", error->text);
        }
        ramjet_ack(message);
    }
    return ramjet_commit(consumer, error) == RAMJET_OK;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        (void)fprintf(stderr, "usage: %s NAMESERVER TOPIC GROUP COUNT\n", argv[0]);
        return 2;
    }
    struct ramjet_consumer_options options = {
        .group = argv[3],
        .subscriptions = &(struct ramjet_subscription){.topic = argv[2]},
        .subscription_count = 1,
    };
    struct ramjet_error error;
    struct ramjet_client *client =
        ramjet_open(&(struct ramjet_options){.nameservers = argv[1]}, &error);
    struct ramjet_consumer *consumer =
        client != NULL ? ramjet_consumer_open(client, &options, &error) : NULL;
    bool ok = consumer != NULL && consume(client, consumer, strtol(argv[4], NULL, 10), &error);
    if (!ok) {
        (void)fprintf(stderr, "%s\n", error.text);
    }
    ramjet_consumer_close(consumer, NULL);
    ramjet_close(client);
    return !ok;
}
