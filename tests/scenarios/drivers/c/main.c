#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

static struct actor *actors;

const char *text_of(json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

json_int_t number_of(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

bool is_set(json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

int choice_of(json_t *object, const char *name, const char *const *words)
{
    const char *word = text_of(object, name);
    for (int i = 0; word != NULL; i++) {
        if (words[i] == NULL) {
            abort();
        }
        if (strcmp(words[i], word) == 0) {
            return i;
        }
    }
    return 0;
}

json_t *to_base64(const void *data, size_t bytes)
{
    unsigned char *text = malloc(bytes / 3 * 4 + 5);
    int len = EVP_EncodeBlock(text, data, (int)bytes);
    json_t *result = json_stringn_nocheck((char *)text, (size_t)len);
    free(text);
    return result;
}

void *from_base64(const char *text, size_t *bytes)
{
    size_t len = strlen(text);
    unsigned char *data = malloc(len + 1);
    *bytes = (size_t)EVP_DecodeBlock(data, (const unsigned char *)text, (int)len) -
             (len - strcspn(text, "="));
    return data;
}

void note(struct actor *actor, const char *hook, const char *what)
{
    char key[512];
    (void)snprintf(key, sizeof key, "%s %s", hook, what);
    pthread_mutex_lock(&actor->lock);
    json_object_set_new(actor->seen, key, json_integer(number_of(actor->seen, key) + 1));
    pthread_mutex_unlock(&actor->lock);
}

static bool before_send(void *context, struct ramjet_message *message)
{
    const struct actor *actor = context;
    const char *tag = text_of(actor->arguments, "hook_tag");
    const char *refused = text_of(actor->arguments, "hook_refuses");
    message->tag = tag != NULL ? tag : message->tag;
    return refused == NULL || message->body_bytes != strlen(refused) ||
           memcmp(message->body, refused, message->body_bytes) != 0;
}

static void after_send(void *context, const char *topic, const struct ramjet_receipt *receipt,
                       const struct ramjet_error *error)
{
    note(context, receipt != NULL ? "stored" : error != NULL ? "failed" : "written", topic);
}

static void on_receive(void *context, const struct ramjet_received *message)
{
    note(context, "received", message->topic);
}

static void after_call(void *context, const struct ramjet_call *call)
{
    char code[16];
    (void)snprintf(code, sizeof code, "%d", call->request_code);
    note(context, code, call->address);
}

static void on_trouble(void *context, const struct ramjet_error *error)
{
    note(context, "trouble", error->text);
}

static struct actor *start_actor(json_t *arguments, struct ramjet_error *error)
{
    static const char *const compressions[] = {"none", "zlib", "lz4", "zstd", NULL};
    struct actor *actor = calloc(1, sizeof *actor);
    json_int_t timeout_ms = number_of(arguments, "timeout_ms");
    struct ramjet_options options = {
        .nameservers = text_of(arguments, "nameserver"),
        .access_key = text_of(arguments, "access_key"),
        .secret_key = text_of(arguments, "secret_key"),
        .tls = {is_set(arguments, "tls"), text_of(arguments, "ca_file"),
                text_of(arguments, "cert_file"), text_of(arguments, "key_file"),
                text_of(arguments, "server_name"), is_set(arguments, "insecure")},
        .hooks = {actor, before_send, after_send, on_receive, after_call, on_trouble},
        .timeout_ms = timeout_ms != 0 ? (int)timeout_ms : 60000,
        .route_refresh_ms = (int)number_of(arguments, "route_refresh_ms"),
        .send_buffer_bytes = (size_t)number_of(arguments, "buffer_bytes"),
        .compression = choice_of(arguments, "compression", compressions),
        .vip_channel = is_set(arguments, "vip"),
    };
    if ((actor->client = ramjet_open(&options, error)) == NULL) {
        free(actor);
        return NULL;
    }
    actor->name = strdup(text_of(arguments, "name"));
    actor->arguments = json_deep_copy(arguments);
    actor->deliveries = json_array();
    actor->seen = json_object();
    pthread_mutex_init(&actor->lock, NULL);
    pthread_cond_init(&actor->changed, NULL);
    actor->next = actors;
    return actors = actor;
}

static json_t *close_actor(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    if (actor->flood != NULL) {
        json_decref(stop_flood(actor, arguments, error));
    }
    stop_consumer(actor);
    ramjet_close(actor->client);
    actor->client = NULL;
    return json_null();
}

static json_t *list_seen(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)arguments;
    (void)error;
    pthread_mutex_lock(&actor->lock);
    json_t *seen = json_deep_copy(actor->seen);
    pthread_mutex_unlock(&actor->lock);
    return seen;
}

static json_t *perform(json_t *arguments, struct ramjet_error *error)
{
    static const struct {
        const char *name;
        operation_fn *run;
        bool starts;
    } operations[] = {
        {"producer", NULL, true},
        {"push_consumer", start_consumer, true},
        {"pull_consumer", start_consumer, true},
        {"responder", start_consumer, true},
        {"reader", start_reader, true},
        {"send", send_messages, false},
        {"request", request, false},
        {"route", get_route, false},
        {"flood", start_flood, false},
        {"ebb", stop_flood, false},
        {"take", take, false},
        {"commit", commit, false},
        {"queue_count", count_queues, false},
        {"seen", list_seen, false},
        {"close", close_actor, false},
    };
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(operations[i].name, text_of(arguments, "op")) != 0) {
            continue;
        }
        struct actor *actor = operations[i].starts ? start_actor(arguments, error) : actors;
        while (actor != NULL && strcmp(actor->name, text_of(arguments, "name")) != 0) {
            actor = actor->next;
        }
        return actor == NULL               ? NULL
               : operations[i].run != NULL ? operations[i].run(actor, arguments, error)
                                           : json_null();
    }
    return NULL;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    json_object_seed(0);
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *arguments = json_loads(line, 0, NULL);
        struct ramjet_error error = {RAMJET_ERR_INVALID, .text = "no such operation or name"};
        json_t *result = perform(arguments, &error);
        json_t *reply =
            result != NULL
                ? json_pack("{so}", "result", result)
                : json_pack("{so}", "error",
                            json_sprintf("%s: %s", ramjet_status_text(error.status), error.text));
        json_dumpf(reply, stdout, JSON_COMPACT);
        (void)putchar('\n');
        (void)fflush(stdout);
        json_decref(reply);
        json_decref(arguments);
    }
    free(line);
    for (struct actor *actor = NULL; (actor = actors) != NULL; free(actor)) {
        actors = actor->next;
        (void)close_actor(actor, NULL, NULL);
        json_decref(actor->arguments);
        json_decref(actor->deliveries);
        json_decref(actor->seen);
        free(actor->name);
    }
    return 0;
}
