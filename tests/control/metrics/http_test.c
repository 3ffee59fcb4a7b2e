#include "control/metrics/http.h"

#include <netinet/in.h>
#include <unistd.h>

#include "control/metrics/exposition.h"
#include "control/metrics/process.h"
#include "tests/control/support.h"

#define LAST " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"

static const struct rj_address any_loopback_port = {.ip = {127, 0, 0, 1}, .ip_bytes = 4};

static const struct rj_http_identity plain = {"", ""};

static void serve(void *context, struct rj_exchange *exchange)
{
    (void)context;
    char from[RJ_ADDRESS_TEXT_BYTES];
    if (strcmp(exchange->path, "/metrics") == 0) {
        struct rj_exposition exposition;
        rj_exposition_init(&exposition, &exchange->body);
        rj_process_collect(1500, &exposition.sink);
        exchange->type = RJ_EXPOSITION_CONTENT_TYPE;
    } else {
        rj_exchange_say(exchange, 404, "%.*s/%.*s at %s wants %.*s.", RJ_SLICE_ARGS(exchange->name),
                        RJ_SLICE_ARGS(exchange->password),
                        rj_address_format_ip(&exchange->from, from),
                        RJ_SLICE_ARGS(rj_exchange_argument(exchange, "what")));
    }
}

/* All that a new server answers on one connection. */
static const char *ask(const char *requests)
{
    struct rj_http *http = NULL;
    assert_ok(rj_http_create(&any_loopback_port, plain, serve, NULL, &http));
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons(rj_http_port(http)),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&server, sizeof server), 0);
    assert_int_equal(write(fd, requests, strlen(requests)), strlen(requests));

    struct rj_builder answer = rj_builder_growing();
    char chunk[1024];
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0;) {
        rj_builder_put(&answer, rj_slice_of(chunk, (size_t)got));
    }
    assert_int_equal(close(fd), 0);
    rj_http_destroy(http);
    return finish(&answer);
}

static void a_scrape_gives_the_process_figures(void **state)
{
    (void)state;
    const char *answer = ask("GET /metrics" LAST);
    assert_contains(answer, "HTTP/1.1 200 ");
    assert_contains(answer, "Content-Type: text/plain; version=0.0.4");
    assert_contains(answer, "\nramjet_build_info{version=\"" RJ_VERSION "\"");
    assert_contains(answer, "\nprocess_start_time_seconds 1.5\n");
    assert_contains(answer, "# TYPE process_cpu_seconds_total counter\n");
    assert_contains(answer, "\nprocess_resident_memory_bytes ");
    assert_contains(answer, "\nprocess_open_fds ");
}

static void an_exchange_has_the_caller_and_the_arguments(void **state)
{
    (void)state;
    assert_contains(
        ask("GET /?what=%25DLQ%25+x HTTP/1.0\r\nAuthorization: Basic YW5uOnA6cQ==\r\n\r\n"),
        "\r\nann/p:q at 127.0.0.1 wants %DLQ% x.\n");
}

static void only_reading_is_served(void **state)
{
    (void)state;
    assert_contains(ask("POST /metrics" LAST), "HTTP/1.1 405 ");
}

static void a_connection_serves_several_requests(void **state)
{
    (void)state;
    assert_contains(ask("GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET /metrics" LAST),
                    "wants .\nHTTP/1.1 200 ");
}

static void a_port_in_use_is_named(void **state)
{
    (void)state;
    struct rj_http *first = NULL;
    struct rj_http *second = NULL;
    struct rj_address address = any_loopback_port;
    assert_ok(rj_http_create(&address, plain, serve, NULL, &first));
    address.port = rj_http_port(first);
    assert_refused(rj_http_create(&address, plain, serve, NULL, &second),
                   "Address already in use; change http.port");
    rj_http_destroy(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(a_scrape_gives_the_process_figures),
        fresh_test(an_exchange_has_the_caller_and_the_arguments),
        fresh_test(only_reading_is_served),
        fresh_test(a_connection_serves_several_requests),
        fresh_test(a_port_in_use_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
