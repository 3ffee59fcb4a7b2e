#include "tools/libramjet/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "codec/base/trim.h"
#include "codec/rocketmq/codes.h"
#include "store/os/clock.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/server.h"

#define MAX_CALLS 32768
#define MAX_NAMESERVERS 64
#define MAX_EVENTS 64
#define DOZE_MS 1
#define MAX_SLEEP_MS 60000

static void wake(struct rj_engine *engine, struct rj_task *task, bool urgent)
{
    pthread_mutex_lock(&engine->lock);
    if (task != NULL) {
        STAILQ_INSERT_TAIL(&engine->tasks, task, posted);
    }
    engine->streaming |= !urgent;
    bool rings = engine->alertness == RJ_ASLEEP || (engine->alertness == RJ_DOZING && urgent);
    if (rings) {
        engine->alertness = RJ_AWAKE;
    }
    pthread_mutex_unlock(&engine->lock);
    if (rings) {
        (void)eventfd_write(engine->bell, 1);
    }
}

void rj_engine_post(struct rj_engine *engine, struct rj_task *task, bool urgent)
{
    wake(engine, task, urgent);
}

void rj_engine_hurry(struct rj_engine *engine)
{
    wake(engine, NULL, true);
}

enum ramjet_status rj_engine_may_wait(const struct rj_engine *engine, struct ramjet_error *error)
{
    return pthread_equal(pthread_self(), engine->thread)
               ? rj_fail(error, RAMJET_ERR_INVALID, "this call waits, which a callback must not")
               : RAMJET_OK;
}

void rj_engine_report(const struct rj_engine *engine, const struct ramjet_error *error)
{
    if (engine->hooks.on_trouble != NULL) {
        engine->hooks.on_trouble(engine->hooks.context, error);
    }
}

struct rj_server *rj_engine_server(struct rj_engine *engine, const char *address, int port_shift,
                                   struct ramjet_error *error)
{
    struct rj_place place;
    if (rj_place_parse(rj_slice_of_text(address), &place, error) != RAMJET_OK) {
        return NULL;
    }
    place.port = (uint16_t)(place.port - port_shift);
    for (struct rj_server *each = SLIST_FIRST(&engine->servers); each != NULL;
         each = SLIST_NEXT(each, known)) {
        if (each->place.port == place.port && strcmp(each->place.host, place.host) == 0) {
            return each;
        }
    }
    struct rj_server *server = rj_server_create(engine, &place);
    if (server == NULL) {
        rj_fail_memory(error);
        return NULL;
    }
    SLIST_INSERT_HEAD(&engine->servers, server, known);
    return server;
}

/* Each name server that remains gets an equal part of the time. */
static void begin(struct rj_engine *engine, struct rj_exchange *exchange, struct rj_server *server)
{
    uint64_t now_ns = engine->now.mono_ns;
    uint64_t deadline_ns = exchange->deadline_ns;
    if (exchange->nameservers_left > 0 && deadline_ns > now_ns) {
        deadline_ns = now_ns + (deadline_ns - now_ns) / (exchange->nameservers_left + 1);
    }
    exchange->server = server;
    exchange->written = false;
    exchange->started_ns = now_ns;
    if (rj_calls_start(engine->calls, &server->callee, deadline_ns,
                       (union rj_call_context){.pointer = exchange}, &exchange->opaque) == RJ_OK) {
        rj_server_add(server, exchange);
    } else {
        rj_exchange_enqueue(exchange, &engine->turned_away);
    }
}

void rj_engine_call(struct rj_engine *engine, struct rj_exchange *exchange,
                    struct rj_server *server, uint64_t deadline_ns)
{
    exchange->deadline_ns = deadline_ns;
    exchange->nameservers_left = server == NULL ? engine->nameserver_count - 1 : 0;
    begin(engine, exchange, server != NULL ? server : engine->nameservers[engine->nameserver_at]);
}

bool rj_engine_pause(struct rj_engine *engine, struct rj_exchange *pause, uint64_t until_ns)
{
    return rj_calls_start(engine->calls, &engine->nobody, until_ns,
                          (union rj_call_context){.pointer = pause}, &pause->opaque) == RJ_OK;
}

static int32_t code_of(struct rj_exchange *exchange)
{
    struct rj_ask ask;
    exchange->describe(exchange, &ask);
    return ask.code;
}

void rj_engine_end(struct rj_engine *engine, struct rj_exchange *exchange,
                   const struct rj_command *reply, const struct ramjet_error *error)
{
    rj_exchange_dequeue(exchange);
    if (engine->hooks.after_call != NULL) {
        struct ramjet_call call = {
            .address = exchange->server->address,
            .request_code = code_of(exchange),
            .status = error != NULL ? error->status : RAMJET_OK,
            .reply_code = reply != NULL ? reply->code : 0,
            .elapsed_ns = engine->now.mono_ns - exchange->started_ns,
        };
        engine->hooks.after_call(engine->hooks.context, &call);
    }
    /* So says a member of a replica group that does not know its leader. */
    struct ramjet_error refusal;
    if (exchange->nameservers_left > 0 && reply != NULL &&
        reply->code == RJ_REPLY_SERVICE_NOT_AVAILABLE) {
        rj_fail_refused(&refusal, exchange->server->address, code_of(exchange), reply);
        error = &refusal;
    }
    if (error == NULL || exchange->nameservers_left == 0 || error->status == RAMJET_ERR_CLOSED) {
        exchange->done(exchange, reply, error);
        return;
    }
    rj_engine_report(engine, error);
    if (exchange->server == engine->nameservers[engine->nameserver_at]) {
        engine->nameserver_at = (engine->nameserver_at + 1) % engine->nameserver_count;
    }
    exchange->nameservers_left--;
    begin(engine, exchange, engine->nameservers[engine->nameserver_at]);
}

static void expire(struct rj_engine *engine)
{
    struct ramjet_error error;
    struct rj_call call;
    while (rj_calls_take_due(engine->calls, engine->now.mono_ns, &call)) {
        struct rj_exchange *exchange = call.context.pointer;
        if (call.callee == &engine->nobody) {
            exchange->done(exchange, NULL, NULL);
            continue;
        }
        struct rj_server *server = exchange->server;
        uint64_t started_ns = exchange->started_ns;
        unsigned waited_ms = (unsigned)((engine->now.mono_ns - started_ns) / RJ_NS_PER_MS);
        if (rj_conduit_ready(&server->conduit)) {
            rj_fail(&error, RAMJET_ERR_TIMEOUT, "%s did not answer %s in %u ms", server->address,
                    rj_request_code_name(code_of(exchange)), waited_ms);
        } else {
            rj_fail(&error, RAMJET_ERR_TIMEOUT, "cannot %s %s in %u ms",
                    server->conduit.connected ? "finish the TLS handshake with" : "connect to",
                    server->address, waited_ms);
        }
        rj_exchange_dequeue(exchange);
        rj_server_doubt(server, started_ns, &error);
        rj_engine_end(engine, exchange, NULL, &error);
    }
}

/* Only those that were there at first: an owner may try again at once. */
static void fail_turned_away(struct rj_engine *engine, enum ramjet_status status)
{
    struct rj_exchange *last = TAILQ_LAST(&engine->turned_away, rj_exchange_list);
    for (struct rj_exchange *each = NULL; each != last;) {
        struct ramjet_error error;
        rj_fail(&error, status, "%d requests await their replies already", MAX_CALLS);
        each = rj_exchange_take(&engine->turned_away);
        rj_engine_end(engine, each, NULL, &error);
    }
}

/* Returns how long to sleep, and tells those who post. */
static int plan_sleep(struct rj_engine *engine, bool streaming)
{
    uint64_t left_ns =
        rj_max(rj_calls_deadline_ns(engine->calls), engine->now.mono_ns) - engine->now.mono_ns;
    int sleep_ms = (int)rj_min(left_ns / RJ_NS_PER_MS + 1, streaming ? DOZE_MS : MAX_SLEEP_MS);
    pthread_mutex_lock(&engine->lock);
    if (STAILQ_EMPTY(&engine->tasks) && !engine->stopping && TAILQ_EMPTY(&engine->turned_away)) {
        engine->alertness = streaming ? RJ_DOZING : RJ_ASLEEP;
    } else {
        sleep_ms = 0;
    }
    pthread_mutex_unlock(&engine->lock);
    return sleep_ms;
}

static void serve(struct rj_engine *engine, const struct epoll_event *events, int count)
{
    for (int i = 0; i < count; i++) {
        eventfd_t rings = 0;
        if (events[i].data.ptr != NULL) {
            rj_server_serve(events[i].data.ptr, events[i].events);
        } else {
            (void)eventfd_read(engine->bell, &rings);
        }
    }
}

static void *run(void *argument)
{
    struct rj_engine *engine = argument;
    bool streaming = false;
    for (bool stopping = false; !stopping;) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(engine->epoll, events, MAX_EVENTS, plan_sleep(engine, streaming));

        struct rj_task_list tasks = STAILQ_HEAD_INITIALIZER(tasks);
        pthread_mutex_lock(&engine->lock);
        STAILQ_CONCAT(&tasks, &engine->tasks);
        engine->alertness = RJ_AWAKE;
        streaming = engine->streaming;
        engine->streaming = false;
        stopping = engine->stopping;
        pthread_mutex_unlock(&engine->lock);

        engine->now = rj_clock_read();
        serve(engine, events, count);
        for (struct rj_task *task = STAILQ_FIRST(&tasks), *next = NULL; task != NULL; task = next) {
            next = STAILQ_NEXT(task, posted);
            task->run(task);
        }
        expire(engine);
        fail_turned_away(engine, RAMJET_ERR_FULL);
        for (struct rj_server *server = NULL; (server = STAILQ_FIRST(&engine->stirred)) != NULL;) {
            STAILQ_REMOVE_HEAD(&engine->stirred, next_stirred);
            rj_server_flush(server);
        }
        engine->events->rested(engine->events);
    }
    struct ramjet_error closed;
    rj_fail(&closed, RAMJET_ERR_CLOSED, "the client was closed");
    fail_turned_away(engine, RAMJET_ERR_CLOSED);
    for (struct rj_server *each = SLIST_FIRST(&engine->servers); each != NULL;
         each = SLIST_NEXT(each, known)) {
        rj_server_drop(each, &closed);
    }
    return NULL;
}

static enum ramjet_status add_nameservers(struct rj_engine *engine, const char *list,
                                          struct ramjet_error *error)
{
    while (*list != '\0') {
        size_t bytes = strcspn(list, ";,");
        struct rj_slice text = rj_text_trim(rj_slice_of(list, bytes));
        list += bytes + (list[bytes] != '\0');
        if (text.len == 0) {
            continue;
        }
        if (engine->nameserver_count == MAX_NAMESERVERS) {
            return rj_fail(error, RAMJET_ERR_INVALID, "more than %d name servers are given",
                           MAX_NAMESERVERS);
        }
        char *address = strndup((const char *)text.data, text.len);
        if (address == NULL) {
            return rj_fail_memory(error);
        }
        struct ramjet_error cause;
        struct rj_server *server = rj_engine_server(engine, address, 0, &cause);
        free(address);
        if (server == NULL) {
            return rj_fail_like(error, &cause);
        }
        if (!server->names) {
            server->names = true;
            engine->nameservers[engine->nameserver_count++] = server;
        }
    }
    return engine->nameserver_count > 0
               ? RAMJET_OK
               : rj_fail(error, RAMJET_ERR_INVALID, "no name server is given");
}

enum ramjet_status rj_engine_start(struct rj_engine *engine, const char *nameservers,
                                   struct ramjet_error *error)
{
    pthread_mutex_init(&engine->lock, NULL);
    STAILQ_INIT(&engine->tasks);
    STAILQ_INIT(&engine->stirred);
    TAILQ_INIT(&engine->turned_away);
    engine->epoll = epoll_create1(EPOLL_CLOEXEC);
    engine->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (engine->epoll < 0 || engine->bell < 0 ||
        epoll_ctl(engine->epoll, EPOLL_CTL_ADD, engine->bell,
                  &(struct epoll_event){.events = EPOLLIN}) != 0) {
        return rj_fail_errno(error, RAMJET_ERR_SYSTEM, "cannot start", "a client", errno);
    }
    engine->nameservers = calloc(MAX_NAMESERVERS, sizeof(struct rj_server *));
    if (engine->nameservers == NULL || rj_calls_create(MAX_CALLS, &engine->calls) != RJ_OK) {
        return rj_fail_memory(error);
    }
    enum ramjet_status status = add_nameservers(engine, nameservers, error);
    if (status != RAMJET_OK) {
        return status;
    }
    int cause = rj_thread_start(&engine->thread, "ramjet-client", run, engine);
    engine->started = cause == 0;
    return engine->started
               ? RAMJET_OK
               : rj_fail_errno(error, RAMJET_ERR_SYSTEM, "cannot start", "a thread", cause);
}

void rj_engine_stop(struct rj_engine *engine)
{
    if (engine->started) {
        pthread_mutex_lock(&engine->lock);
        engine->stopping = true;
        pthread_mutex_unlock(&engine->lock);
        rj_engine_hurry(engine);
        pthread_join(engine->thread, NULL);
    }
    for (struct rj_server *server = NULL; (server = SLIST_FIRST(&engine->servers)) != NULL;) {
        SLIST_REMOVE_HEAD(&engine->servers, known);
        rj_server_destroy(server);
    }
    rj_calls_destroy(engine->calls);
    free(engine->nameservers);
    if (engine->epoll >= 0) {
        (void)close(engine->epoll);
    }
    if (engine->bell >= 0) {
        (void)close(engine->bell);
    }
    pthread_mutex_destroy(&engine->lock);
}
