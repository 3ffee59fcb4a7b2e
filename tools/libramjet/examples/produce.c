/* Sends each argument as a message: produce NAMESERVER TOPIC BODY... */
#include <ramjet.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 4) {
        (void)fprintf(stderr, "usage: %s NAMESERVER TOPIC BODY...\n", argv[0]);
        return 2;
    }
    struct ramjet_error error;
    struct ramjet_client *client =
        ramjet_open(&(struct ramjet_options){.nameservers = argv[1]}, &error);
    bool ok = client != NULL;
    for (int i = 3; ok && i < argc; i++) {
        struct ramjet_message message = {
            .topic = argv[2],
            .body = argv[i],
            .body_bytes = strlen(argv[i]),
        };
        struct ramjet_receipt receipt;
        ok = ramjet_send(client, &message, &receipt, &error) == RAMJET_OK;
        if (ok) {
            printf("%s is in queue %d of %s\n", receipt.id, receipt.queue_id, receipt.broker);
        }
    }
    if (!ok) {
        (void)fprintf(stderr, "%s\n", error.text);
    }
    ramjet_close(client);
    return !ok;
}
