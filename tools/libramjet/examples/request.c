/* Sends a request and prints its reply: request NAMESERVER TOPIC BODY */
#include <ramjet.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        (void)fprintf(stderr, "usage: %s NAMESERVER TOPIC BODY\n", argv[0]);
        return 2;
    }
    struct ramjet_message message = {
        .topic = argv[2], .body = argv[3], .body_bytes = strlen(argv[3])};
    struct ramjet_received *reply = NULL;
    struct ramjet_error error;
    struct ramjet_client *client =
        ramjet_open(&(struct ramjet_options){.nameservers = argv[1]}, &error);
    bool ok =
        client != NULL && ramjet_request(client, &message, 30000, &reply, &error) == RAMJET_OK;
    if (ok) {
        puts(reply->body);
    } else {
        (void)fprintf(stderr, "%s\n", error.text);
    }
    ramjet_received_free(reply);
    ramjet_close(client);
    return !ok;
}
