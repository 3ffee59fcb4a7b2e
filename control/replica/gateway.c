#include "control/replica/gateway.h"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/client/tls.h"
#include "control/config/text.h"
#include "control/private_file.h"
#include "store/os/clock.h"

#define MAX_REPLY_BYTES RJ_MIB
#define MAX_TOKEN_BYTES 4096
#define PROBLEM_BYTES (RJ_ENDPOINT_TEXT_BYTES + 2 * CURL_ERROR_SIZE)
#define MAX_ECHO_BYTES 160
#define LONG_TRY_NS RJ_NS_PER_S
/* A call starts no further try once it has taken this long. */
#define LAST_TRY_NS (600 * RJ_NS_PER_MS)
/* Checking a password costs etcd a twentieth of a second of CPU. */
#define LOGIN_REST_NS RJ_NS_PER_S
/* Any change of its users outdates every JWT. Earlier releases of etcd give that no status. */
#define STALE_TOKEN "revision in header is old"

/* Those of gRPC's that matter here. */
enum status {
    INVALID_ARGUMENT = 3, /* Which is also what etcd says to a request with no user. */
    PERMISSION_DENIED = 7,
    UNAUTHENTICATED = 16
};

struct rj_gateway {
    const struct rj_replica_settings *settings;
    CURL *curl;
    struct curl_slist *headers;
    char *login;      /* The request that logs in, or NULL with no user. */
    unsigned current; /* Among the addresses. */
    unsigned misses;  /* The tries since the last prompt answer. */
    uint64_t next_login_ns;
    struct rj_builder received;
    json_t *reply;
    char curl_problem[CURL_ERROR_SIZE];
    char problem[PROBLEM_BYTES];
    char login_problem[PROBLEM_BYTES]; /* It stands until `next_login_ns`. */
};

enum rj_err rj_gateway_fail(struct rj_gateway *gateway, enum rj_err err, const char *format, ...)
{
    char address[RJ_ENDPOINT_TEXT_BYTES];
    const struct rj_endpoint *endpoint = &gateway->settings->etcd.items[gateway->current];
    size_t used = (size_t)snprintf(gateway->problem, sizeof gateway->problem,
                                   "%s%s: ", rj_scheme_prefix(endpoint->scheme),
                                   rj_endpoint_format(endpoint, address));
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(gateway->problem + used, sizeof gateway->problem - used, format, arguments);
    va_end(arguments);
    return err;
}

const char *rj_gateway_problem(const struct rj_gateway *gateway)
{
    return gateway->problem;
}

static size_t keep_received(const char *data, size_t size, size_t count, void *context)
{
    struct rj_builder *received = context;
    if (size * count > MAX_REPLY_BYTES - received->len) {
        return 0;
    }
    rj_builder_put(received, rj_slice_of(data, size * count));
    return received->failed ? 0 : size * count;
}

/* `token` may be NULL. */
static bool set_headers(struct rj_gateway *gateway, const char *token)
{
    char authorization[sizeof "Authorization: " + MAX_TOKEN_BYTES];
    (void)snprintf(authorization, sizeof authorization, "Authorization: %s", token ? token : "");
    /* With the third, a server that is cut off from its cluster says so at once. */
    const char *const lines[] = {"Content-Type: application/json",
                                 "Expect:", "Grpc-Metadata-Hasleader: true", authorization};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < RJ_COUNT_OF(lines) - (token == NULL); i++) {
        struct curl_slist *longer = curl_slist_append(headers, lines[i]);
        if (longer == NULL) {
            curl_slist_free_all(headers);
            return false;
        }
        headers = longer;
    }
    (void)curl_easy_setopt(gateway->curl, CURLOPT_HTTPHEADER, headers);
    curl_slist_free_all(gateway->headers);
    gateway->headers = headers;
    return true;
}

static bool set_path(CURL *curl, CURLoption option, const char *path)
{
    return path[0] == '\0' || curl_easy_setopt(curl, option, path) == CURLE_OK;
}

/* By default libcurl follows no redirect, and checks a certificate and its host. */
static bool set_options(struct rj_gateway *gateway, const struct rj_config *config)
{
    CURL *curl = gateway->curl;
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a try that has timed out still waits for the look-up of its host. */
    (void)curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (config->cluster_etcd_authority[0] != '\0') {
        (void)curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
        /* Otherwise a new authority in that file is not trusted for a day. */
        (void)curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
    }
    return curl_easy_setopt(curl, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, gateway->curl_problem) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_received) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_WRITEDATA, &gateway->received) == CURLE_OK &&
           set_path(curl, CURLOPT_CAINFO, config->cluster_etcd_authority) &&
           set_path(curl, CURLOPT_SSLCERT, config->cluster_etcd_certificate) &&
           set_path(curl, CURLOPT_SSLKEY, config->cluster_etcd_key) && set_headers(gateway, NULL);
}

static enum rj_err prepare_login(struct rj_gateway *gateway, const struct rj_config *config)
{
    const char *path = config->cluster_etcd_password_file;
    if (path[0] == '\0') {
        return RJ_OK;
    }
    struct rj_private_file file;
    const char *problem = rj_private_file_read(&file, path);
    struct rj_slice password = rj_private_file_secret(&file);
    if (problem == NULL && password.len == 0) {
        problem = "it is empty";
    } else if (problem == NULL) {
        json_t *login = json_pack("{ss ss%}", "name", config->cluster_etcd_user, "password",
                                  password.data, password.len);
        gateway->login = json_dumps(login, JSON_COMPACT);
        json_decref(login);
        problem = gateway->login == NULL ? "it or cluster.etcd_user is not UTF-8" : NULL;
    }
    rj_private_file_fini(&file);
    if (problem != NULL) {
        rj_origin_report(&config->at.cluster_etcd_password_file, RJ_ERROR, "cannot use %s: %s",
                         path, problem);
    }
    return problem == NULL ? RJ_OK : RJ_ERR_INVALID;
}

/* libcurl reads them for each connection, which is too late to tell the operator of a mistake. */
static enum rj_err check_certificates(const struct rj_config *config)
{
    struct rj_trust_terms terms = {
        .authority = config->cluster_etcd_authority[0] ? config->cluster_etcd_authority : NULL,
        .certificate =
            config->cluster_etcd_certificate[0] ? config->cluster_etcd_certificate : NULL,
        .key = config->cluster_etcd_key[0] ? config->cluster_etcd_key : NULL,
    };
    if (terms.authority == NULL && terms.certificate == NULL) {
        return RJ_OK;
    }
    char problem[RJ_TLS_PROBLEM_BYTES];
    struct rj_trust *trust = rj_trust_create(&terms, problem);
    if (trust == NULL) {
        rj_origin_report(&config->at.cluster_etcd, RJ_ERROR, "%s", problem);
        return RJ_ERR_INVALID;
    }
    rj_trust_destroy(trust);
    return RJ_OK;
}

enum rj_err rj_gateway_create(const struct rj_config *config,
                              const struct rj_replica_settings *settings, struct rj_gateway **out)
{
    *out = NULL;
    struct rj_gateway *gateway = calloc(1, sizeof *gateway);
    if (gateway == NULL || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(gateway);
        rj_report(RJ_ERROR, "cannot start libcurl, through which etcd is reached");
        return RJ_ERR_SYSTEM;
    }
    gateway->settings = settings;
    gateway->received = rj_builder_growing();
    gateway->curl = curl_easy_init();
    enum rj_err err = check_certificates(config);
    if (err == RJ_OK) {
        err = prepare_login(gateway, config);
    }
    if (err == RJ_OK && (gateway->curl == NULL || !set_options(gateway, config))) {
        rj_report(RJ_ERROR, "libcurl, through which etcd is reached, lacks memory or TLS");
        err = RJ_ERR_SYSTEM;
    }
    if (err != RJ_OK) {
        rj_gateway_destroy(gateway);
        return err;
    }
    *out = gateway;
    return RJ_OK;
}

void rj_gateway_destroy(struct rj_gateway *gateway)
{
    if (gateway == NULL) {
        return;
    }
    curl_easy_cleanup(gateway->curl);
    curl_slist_free_all(gateway->headers);
    curl_global_cleanup();
    if (gateway->login != NULL) {
        OPENSSL_cleanse(gateway->login, strlen(gateway->login));
    }
    free(gateway->login);
    json_decref(gateway->reply);
    rj_builder_fini(&gateway->received);
    free(gateway);
}

/* Two silent addresses fit in what is left of a lease when it is due for renewal. Once every
 * address has had its turn, etcd may be merely slow, and gets longer. */
static uint64_t try_ns(const struct rj_gateway *gateway, unsigned misses)
{
    unsigned count = gateway->settings->etcd.count;
    bool hurried = count > 1 && misses < count;
    return hurried ? rj_min(gateway->settings->lease_ns / 5, LONG_TRY_NS) : LONG_TRY_NS;
}

static enum rj_err transfer(struct rj_gateway *gateway, const char *method, const char *body)
{
    const struct rj_endpoint *endpoint = &gateway->settings->etcd.items[gateway->current];
    char address[RJ_ENDPOINT_TEXT_BYTES];
    char url[RJ_ENDPOINT_TEXT_BYTES + 64];
    (void)snprintf(url, sizeof url, "%s%s/v3/%s", rj_scheme_prefix(endpoint->scheme),
                   rj_endpoint_format(endpoint, address), method);
    rj_builder_fini(&gateway->received);
    gateway->received = rj_builder_growing();
    gateway->curl_problem[0] = '\0';
    long timeout_ms = (long)(try_ns(gateway, gateway->misses) / RJ_NS_PER_MS);
    (void)curl_easy_setopt(gateway->curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    (void)curl_easy_setopt(gateway->curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_setopt(gateway->curl, CURLOPT_URL, url);
    if (code == CURLE_OK) {
        code = curl_easy_perform(gateway->curl);
    }
    if (code == CURLE_WRITE_ERROR) {
        return rj_gateway_fail(gateway, RJ_ERR_TOO_LARGE, "its reply is larger than 1 MiB");
    }
    if (code != CURLE_OK) {
        const char *detail = gateway->curl_problem;
        return rj_gateway_fail(gateway,
                               code == CURLE_OPERATION_TIMEDOUT ? RJ_ERR_TIMEOUT : RJ_ERR_CLOSED,
                               "%s", detail[0] != '\0' ? detail : curl_easy_strerror(code));
    }
    return RJ_OK;
}

static enum rj_err take_refusal(struct rj_gateway *gateway, long http_status)
{
    /* That of a streaming method is wrapped. */
    const json_t *wrapped = json_object_get(gateway->reply, "error");
    const json_t *refusal = json_is_object(wrapped) ? wrapped : gateway->reply;
    const char *message = json_string_value(json_object_get(refusal, "message"));
    if (message == NULL) {
        struct rj_slice text = rj_text_trim(rj_builder_slice(&gateway->received));
        text.len = rj_min(text.len, MAX_ECHO_BYTES);
        return rj_gateway_fail(gateway, RJ_ERR_INVALID,
                               "it does not answer as etcd's JSON gateway does, but with %ld: %.*s",
                               http_status, RJ_SLICE_ARGS(text));
    }
    /* Before etcd 3.6, a streaming method has another name for it. */
    const json_t *code = json_object_get(refusal, "code");
    json_int_t status = json_integer_value(code ? code : json_object_get(refusal, "grpc_code"));
    enum rj_err err = RJ_ERR_WAIT;
    if (strstr(message, "lease not found") != NULL) {
        err = RJ_ERR_NOT_FOUND;
    } else if (status == UNAUTHENTICATED || status == PERMISSION_DENIED ||
               status == INVALID_ARGUMENT || strstr(message, STALE_TOKEN) != NULL) {
        err = RJ_ERR_DENIED;
    }
    bool needs_user = gateway->login == NULL && strstr(message, "user name is empty") != NULL;
    return rj_gateway_fail(gateway, err, "%s%s", message,
                           needs_user ? "; set cluster.etcd_user" : "");
}

static enum rj_err post(struct rj_gateway *gateway, const char *method, const char *body,
                        const json_t **reply)
{
    enum rj_err err = transfer(gateway, method, body);
    if (err != RJ_OK) {
        return err;
    }
    long http_status = 0;
    (void)curl_easy_getinfo(gateway->curl, CURLINFO_RESPONSE_CODE, &http_status);
    json_decref(gateway->reply);
    /* A streaming method sends a series of objects, and the first wraps the reply. */
    gateway->reply = json_loadb((const char *)gateway->received.data, gateway->received.len,
                                JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *wrapped = json_object_get(gateway->reply, "result");
    *reply = wrapped != NULL ? wrapped : gateway->reply;
    /* Empty fields are left out, so without this any JSON would say that there is no charter. */
    bool from_etcd = json_object_get(json_object_get(*reply, "header"), "cluster_id") != NULL;
    return http_status == 200 && from_etcd ? RJ_OK : take_refusal(gateway, http_status);
}

static enum rj_err log_in(struct rj_gateway *gateway)
{
    /* etcd refuses even this request if it carries a token that has lapsed. */
    const json_t *reply = NULL;
    enum rj_err err = set_headers(gateway, NULL)
                          ? post(gateway, "auth/authenticate", gateway->login, &reply)
                          : rj_gateway_fail(gateway, RJ_ERR_NO_MEMORY, "out of memory");
    if (err != RJ_OK) {
        return err;
    }
    const char *token = json_string_value(json_object_get(reply, "token"));
    if (token == NULL || strlen(token) >= MAX_TOKEN_BYTES ||
        !rj_text_is_name(rj_slice_of_text(token), "-_.=+/") || !set_headers(gateway, token)) {
        return rj_gateway_fail(gateway, RJ_ERR_DENIED, "it gave no usable token");
    }
    return RJ_OK;
}

/* It logs in only when refused, so a user can be set before etcd starts to ask for one. */
static enum rj_err post_as_user(struct rj_gateway *gateway, const char *method, const char *body,
                                const json_t **reply)
{
    enum rj_err err = post(gateway, method, body, reply);
    if (err != RJ_ERR_DENIED || gateway->login == NULL) {
        return err;
    }
    if (rj_clock_mono_ns() < gateway->next_login_ns) {
        memcpy(gateway->problem, gateway->login_problem, sizeof gateway->problem);
        return err;
    }
    err = log_in(gateway);
    if (err == RJ_OK) {
        err = post(gateway, method, body, reply);
    }
    if (err == RJ_ERR_DENIED) {
        gateway->next_login_ns = rj_clock_mono_ns() + LOGIN_REST_NS;
        memcpy(gateway->login_problem, gateway->problem, sizeof gateway->problem);
    }
    return err;
}

enum rj_err rj_gateway_call(struct rj_gateway *gateway, const char *method, json_t *request,
                            const json_t **reply)
{
    char *body = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (body == NULL) {
        return rj_gateway_fail(gateway, RJ_ERR_NO_MEMORY, "%s", rj_err_text(RJ_ERR_NO_MEMORY));
    }
    unsigned count = gateway->settings->etcd.count;
    uint64_t last_try_ns = rj_clock_mono_ns() + LAST_TRY_NS;
    enum rj_err err = RJ_OK;
    for (unsigned tries = 0; tries < count && (tries == 0 || rj_clock_mono_ns() < last_try_ns);
         tries++) {
        uint64_t prompt_ns = rj_clock_mono_ns() + try_ns(gateway, 0);
        err = post_as_user(gateway, method, body, reply);
        if (err == RJ_OK || err == RJ_ERR_NOT_FOUND) {
            gateway->misses = rj_clock_mono_ns() < prompt_ns ? 0 : gateway->misses;
            break;
        }
        gateway->misses += gateway->misses < count;
        gateway->current = (gateway->current + 1) % count;
    }
    free(body);
    return err;
}
