#include "tools/libramjet/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "codec/base/assert.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/fields.h"
#include "tools/libramjet/consumer.h"
#include "tools/libramjet/failure.h"

#define DEFAULT_NAMESERVERS "127.0.0.1:9876"
#define DEFAULT_TIMEOUT_MS 3000
#define DEFAULT_ROUTE_REFRESH_MS 30000
#define CLIENT_ID_MAX_BYTES 255

const char *ramjet_version(void)
{
    return RJ_VERSION;
}

static struct ramjet_client *client_of(struct rj_engine_events *events)
{
    return RJ_CONTAINER_OF(events, struct ramjet_client, events);
}

static int32_t on_asked(struct rj_engine_events *events, const struct rj_command *request)
{
    switch (request->code) {
    case RJ_REQUEST_NOTIFY_CONSUMER_IDS_CHANGED:
        rj_consumers_regroup(client_of(events),
                             rj_command_find(request, RJ_LITERAL("consumerGroup")));
        return RJ_REPLY_SUCCESS;
    case RJ_REQUEST_PUSH_REPLY_MESSAGE_TO_CLIENT:
        return rj_client_take_reply(client_of(events), request);
    default:
        return RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED;
    }
}

static void on_lost(struct rj_engine_events *events)
{
    rj_consumers_unsettle(client_of(events));
}

static void on_rested(struct rj_engine_events *events)
{
    rj_producer_settle(&client_of(events)->producer);
}

static enum ramjet_status check(const struct ramjet_options *options, struct ramjet_error *error)
{
    if (options->timeout_ms < 0 || options->send_attempts < 0 || options->route_refresh_ms < 0) {
        return rj_fail(error, RAMJET_ERR_INVALID,
                       "timeout_ms, send_attempts and route_refresh_ms cannot be negative");
    }
    if ((unsigned)options->compression > RAMJET_COMPRESS_ZSTD) {
        return rj_fail(error, RAMJET_ERR_INVALID, "there is no compression %d",
                       (int)options->compression);
    }
    if (options->client_id != NULL &&
        (*options->client_id == '\0' || strlen(options->client_id) > CLIENT_ID_MAX_BYTES ||
         strpbrk(options->client_id, "\1\2") != NULL)) {
        return rj_fail(error, RAMJET_ERR_INVALID, "a client id is a text of 1 to %d bytes",
                       CLIENT_ID_MAX_BYTES);
    }
    if ((options->access_key == NULL) != (options->secret_key == NULL)) {
        return rj_fail(error, RAMJET_ERR_INVALID, "access_key and secret_key go together");
    }
    return options->producer_group != NULL ? rj_check_group(options->producer_group, error)
                                           : RAMJET_OK;
}

static char *make_id(const char *wanted, uint32_t random)
{
    char host[65] = "";
    char *id = NULL;
    (void)gethostname(host, sizeof host - 1);
    if (wanted != NULL) {
        return strdup(wanted);
    }
    return asprintf(&id, "%s@%d#%08" PRIx32, host, (int)getpid(), random) < 0 ? NULL : id;
}

static uint64_t ns_or(int ms, int default_ms)
{
    return (uint64_t)(ms != 0 ? ms : default_ms) * RJ_NS_PER_MS;
}

/* All but starting the engine. */
static enum ramjet_status prepare(struct ramjet_client *client,
                                  const struct ramjet_options *options, struct ramjet_error *error)
{
    struct rj_engine *engine = &client->engine;
    client->events = (struct rj_engine_events){on_asked, on_lost, on_rested};
    client->route_refresh_ns = ns_or(options->route_refresh_ms, DEFAULT_ROUTE_REFRESH_MS);
    engine->events = &client->events;
    engine->hooks = options->hooks;
    engine->timeout_ns = ns_or(options->timeout_ms, DEFAULT_TIMEOUT_MS);
    engine->voice = (struct rj_voice){RJ_ENCODING_BINARY, .language = RJ_LANGUAGE_OTHER};
    if (options->access_key != NULL) {
        const char *problem =
            rj_credentials_init(&client->credentials, rj_slice_of_text(options->access_key),
                                rj_slice_of_text(options->secret_key));
        if (problem != NULL) {
            return rj_fail(error, RAMJET_ERR_INVALID, "%s", problem);
        }
        engine->voice.credentials = &client->credentials;
    }
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) {
        return rj_fail(error, RAMJET_ERR_SYSTEM, "the system gives no random numbers");
    }
    if ((client->id = make_id(options->client_id, (uint32_t)random[0])) == NULL) {
        return rj_fail_memory(error);
    }
    const struct ramjet_tls *tls = &options->tls;
    struct rj_trust_terms terms = {tls->ca_file, tls->cert_file, tls->key_file, tls->server_name,
                                   tls->insecure};
    char problem[RJ_TLS_PROBLEM_BYTES];
    bool secure = tls->enabled || tls->ca_file != NULL || tls->cert_file != NULL ||
                  tls->key_file != NULL || tls->server_name != NULL || tls->insecure;
    if (secure && (engine->trust = rj_trust_create(&terms, problem)) == NULL) {
        return rj_fail(error, RAMJET_ERR_INVALID, "%s", problem);
    }
    return rj_producer_configure(&client->producer, options, random[1], error);
}

static void destroy(struct ramjet_client *client)
{
    rj_producer_fini(&client->producer);
    rj_trust_destroy(client->engine.trust);
    pthread_mutex_destroy(&client->lock);
    free(client->id);
    explicit_bzero(client, sizeof *client);
    free(client);
}

struct ramjet_client *ramjet_open(const struct ramjet_options *options, struct ramjet_error *error)
{
    static const struct ramjet_options defaults;
    options = options != NULL ? options : &defaults;
    if (check(options, error) != RAMJET_OK) {
        return NULL;
    }
    struct ramjet_client *client = aligned_alloc(_Alignof(struct ramjet_client), sizeof *client);
    if (client == NULL) {
        rj_fail_memory(error);
        return NULL;
    }
    memset(client, 0, sizeof *client);
    pthread_mutex_init(&client->lock, NULL);
    rj_producer_init(&client->producer, client, options->send_buffer_bytes);
    if (prepare(client, options, error) == RAMJET_OK) {
        const char *nameservers = options->nameservers ? options->nameservers : DEFAULT_NAMESERVERS;
        if (rj_engine_start(&client->engine, nameservers, error) == RAMJET_OK) {
            return client;
        }
        rj_engine_stop(&client->engine);
    }
    destroy(client);
    return NULL;
}

void ramjet_close(struct ramjet_client *client)
{
    if (client == NULL) {
        return;
    }
    RJ_ASSERT(rj_engine_may_wait(&client->engine, NULL) == RAMJET_OK);
    RJ_ASSERT(LIST_EMPTY(&client->consumers));
    rj_producer_close(&client->producer);
    rj_engine_stop(&client->engine);
    destroy(client);
}
