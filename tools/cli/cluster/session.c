#include "tools/cli/cluster/session.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/rocketmq/fields.h"
#include "store/os/clock.h"
#include "tools/cli/cluster/dialect.h"
#include "tools/cli/cluster/secret.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

#define DEFAULT_TIMEOUT_MS 10000
#define HASTY_TIMEOUT_MS 700
#define MENTION_EVERY_NS (10 * RJ_NS_PER_S)

static struct {
    struct ramjet_client *client;
    bool signs;
    bool tls;
    const char *last_advice;
    _Atomic uint64_t mention_from_ns; /* The client's threads read it. */
} session = {.mention_from_ns = RJ_NEVER};

static void mention_trouble(void *context, const struct ramjet_error *error)
{
    (void)context;
    uint64_t now_ns = rj_clock_mono_ns();
    if (now_ns >= atomic_load(&session.mention_from_ns)) {
        atomic_store(&session.mention_from_ns, now_ns + MENTION_EVERY_NS);
        struct rj_builder text = rj_builder_growing();
        rj_text_put_safe(&text, rj_slice_of_text(error->text), false);
        (void)fprintf(stderr, "ramjet: %.*s; still trying\n",
                      RJ_SLICE_ARGS(rj_builder_slice(&text)));
        rj_builder_fini(&text);
    }
}

void rj_session_mention_trouble(void)
{
    atomic_store(&session.mention_from_ns, 0);
}

static const char *setting(const struct rj_args *args, enum rj_option option, const char *variable)
{
    const char *text = rj_args_has(args, option) ? rj_args_text(args, option) : getenv(variable);
    return text != NULL && text[0] != '\0' ? text : NULL;
}

/* An option comes before any variable. */
static enum rj_exit identify(const struct rj_args *args, bool prompts,
                             struct ramjet_options *options)
{
    if (RJ_ARGS_CLASH(args, RJ_OPT_CREDENTIALS, RJ_OPT_USER) ||
        RJ_ARGS_CLASH(args, RJ_OPT_CREDENTIALS, RJ_OPT_SECRET_FILE)) {
        return RJ_EXIT_USAGE;
    }
    const char *path = setting(args, RJ_OPT_CREDENTIALS, "RAMJET_CREDENTIALS");
    if (path != NULL && !rj_args_has(args, RJ_OPT_USER) && !rj_args_has(args, RJ_OPT_SECRET_FILE)) {
        return rj_secret_load_credentials(path, &options->access_key, &options->secret_key);
    }
    struct rj_secret_source source = {
        .file = rj_args_text(args, RJ_OPT_SECRET_FILE),
        .option = rj_options[RJ_OPT_SECRET_FILE].name,
        .variable = "RAMJET_SECRET",
        .account = options->access_key = setting(args, RJ_OPT_USER, "RAMJET_USER"),
        .prompts = prompts,
    };
    if (source.account == NULL) {
        return source.file != NULL ? rj_args_refuse(args, "--secret-file needs --user")
                                   : RJ_EXIT_OK;
    }
    return rj_secret_get(&source, &options->secret_key);
}

enum rj_exit rj_session_open(const struct rj_args *args, bool patient)
{
    int64_t timeout_ms = rj_args_number(args, RJ_OPT_TIMEOUT, DEFAULT_TIMEOUT_MS);
    if (timeout_ms < 1 || timeout_ms > INT32_MAX) {
        return rj_args_refuse(args, "--timeout must be from 1ms to 24d");
    }
    struct ramjet_options options = {
        .nameservers = setting(args, RJ_OPT_NAMESERVER, "RAMJET_NAMESERVER"),
        .tls = {.enabled = rj_args_has(args, RJ_OPT_TLS),
                .ca_file = setting(args, RJ_OPT_TLS_CA, "RAMJET_TLS_CA"),
                .cert_file = setting(args, RJ_OPT_TLS_CERT, "RAMJET_TLS_CERT"),
                .key_file = setting(args, RJ_OPT_TLS_KEY, "RAMJET_TLS_KEY")},
        .hooks.on_trouble = mention_trouble,
        .producer_group = "ramjet-command",
        .timeout_ms = patient ? (int)timeout_ms : HASTY_TIMEOUT_MS,
        .send_buffer_bytes = 32 * RJ_MIB,
    };
    enum rj_exit status = identify(args, patient, &options);
    session.signs = options.access_key != NULL;
    session.tls = options.tls.enabled || options.tls.ca_file || options.tls.cert_file;
    struct ramjet_error error;
    if (status == RJ_EXIT_OK && (session.client = ramjet_open(&options, &error)) == NULL) {
        return rj_cli_fail(error.status == RAMJET_ERR_INVALID ? RJ_EXIT_USAGE : RJ_EXIT_FAILED,
                           "%s", error.text);
    }
    return status;
}

void rj_session_close(void)
{
    ramjet_close(session.client);
    session.client = NULL;
}

struct ramjet_client *rj_session_client(void)
{
    return session.client;
}

static enum rj_exit status_of(const struct ramjet_error *error)
{
    switch (error->reply_code) {
    case RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED:
        return RJ_EXIT_UNSUPPORTED;
    case RJ_REPLY_TOPIC_NOT_EXIST:
    case RJ_REPLY_SUBSCRIPTION_GROUP_NOT_EXIST:
    case RJ_REPLY_USER_NOT_EXIST:
    case RJ_REPLY_POLICY_NOT_EXIST:
        return RJ_EXIT_NOT_FOUND;
    default:
        break;
    }
    switch (error->status) {
    case RAMJET_ERR_TIMEOUT:
    case RAMJET_ERR_NETWORK:
    case RAMJET_ERR_TLS:
    case RAMJET_ERR_FULL:
        return RJ_EXIT_UNREACHABLE;
    case RAMJET_ERR_NO_ROUTE:
        return RJ_EXIT_NOT_FOUND;
    case RAMJET_ERR_DENIED:
        return RJ_EXIT_DENIED;
    default:
        return RJ_EXIT_FAILED;
    }
}

static const char *advice_for(const struct ramjet_error *error)
{
    if (error->reply_code == RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED &&
        (strstr(error->text, rj_request_code_name(RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC)) != NULL ||
         strstr(error->text, rj_request_code_name(RJ_REQUEST_GET_BROKER_CLUSTER_INFO)) != NULL)) {
        return "That is a broker's port. -n takes the name server's, usually 9876.";
    }
    switch (error->status) {
    case RAMJET_ERR_NETWORK:
        return session.tls ? "Is it running, and with TLS? -n HOST:PORT names another name server."
                           : "Is it running? -n HOST:PORT names another name server, and --tls "
                             "turns on TLS.";
    case RAMJET_ERR_TIMEOUT:
        return "Check the address and the firewall, or allow longer with --timeout.";
    case RAMJET_ERR_TLS:
        return "--tls-ca names the authority to trust, and --tls-cert your own certificate.";
    case RAMJET_ERR_DENIED:
        return session.signs ? "Check the secret. `ramjet user describe` shows an account's rights."
                             : "If it wants an account, name one with --user or --credentials.";
    default:
        return NULL;
    }
}

/* Prints the next step, where one is known, and not twice in a row. */
static void advise(const struct ramjet_error *error)
{
    const char *advice = advice_for(error);
    if (advice != NULL && advice != session.last_advice) {
        rj_cli_hint("%s", advice);
        session.last_advice = advice;
    }
}

enum rj_exit rj_session_report(const struct ramjet_error *error, const char *doing)
{
    enum rj_exit status = rj_cli_fail(status_of(error), "%s: %s", doing, error->text);
    advise(error);
    return status;
}

static void read_reply(struct rj_answer *answer, const struct rj_command *reply)
{
    static const char *const wanted[] = {"offset", "totalTopicNum", "totalGroupNum"};
    struct rj_slice body = rj_command_body(reply);
    answer->fields = rj_doc_object();
    for (size_t i = 0; i < RJ_COUNT_OF(wanted); i++) {
        rj_doc_put_bytes(answer->fields, wanted[i],
                         rj_command_find(reply, rj_slice_of_text(wanted[i])));
    }
    answer->bytes = rj_slice_of(rj_scratch_text(body), body.len);
    bool json = body.len > 0 && (body.data[0] == '{' || body.data[0] == '[');
    if (json && (answer->body = rj_dialect_parse(body)) == NULL) {
        answer->ok = false;
        answer->error =
            (struct ramjet_error){RAMJET_ERR_PROTOCOL, 0, "the reply is not valid JSON"};
    }
}

struct rj_answer rj_session_invoke(const json_t *broker, struct rj_invocation invocation)
{
    struct rj_answer answer = {.code = -1};
    invocation.address = broker != NULL ? rj_doc_text(broker, "address") : invocation.address;
    if (invocation.address != NULL && invocation.address[0] == '\0') {
        answer.error = (struct ramjet_error){RAMJET_ERR_NETWORK, 0, "its master is not registered"};
        return answer;
    }
    struct rj_command *reply = NULL;
    answer.ok = rj_invoke_ok(session.client, &invocation, &reply, &answer.error) == RAMJET_OK;
    if (answer.ok) {
        answer.code = RJ_REPLY_SUCCESS;
        read_reply(&answer, reply);
        free(reply);
    } else if (answer.error.reply_code != 0) {
        answer.code = answer.error.reply_code;
    }
    return answer;
}

struct rj_answer rj_session_ask(const json_t *broker, int32_t code,
                                const struct rj_request_field *fields)
{
    return rj_session_invoke(broker, (struct rj_invocation){.code = code, .fields = fields});
}

struct rj_answer rj_session_post(const json_t *broker, int32_t code,
                                 const struct rj_request_field *fields, json_t *body)
{
    struct rj_builder text = rj_builder_growing();
    rj_show_put_json_line(&text, body);
    struct rj_slice bytes = rj_slice_of_text(rj_scratch_finish(&text));
    return rj_session_invoke(broker,
                             (struct rj_invocation){.code = code, .fields = fields, .body = bytes});
}

bool rj_round_take(struct rj_round *round, const json_t *broker, const struct rj_answer *answer)
{
    round->successes += answer->ok;
    if (!answer->ok) {
        const char *where = broker != NULL ? rj_doc_text(broker, "broker") : "the name server";
        enum rj_exit status =
            round->silent ? status_of(&answer->error)
                          : rj_session_report(&answer->error,
                                              rj_scratch_format("%s on %s", round->doing, where));
        round->failure = round->failure != RJ_EXIT_OK ? round->failure : status;
    }
    return answer->ok;
}

enum rj_exit rj_round_status(const struct rj_round *round)
{
    return round->failure != RJ_EXIT_OK && round->successes > 0 ? RJ_EXIT_PARTIAL : round->failure;
}
