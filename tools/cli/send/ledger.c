#include "tools/cli/send/ledger.h"

#include <inttypes.h>

#include "tools/cli/cluster/session.h"
#include "tools/libramjet/client.h"

static json_t *add_failure(struct rj_ledger *ledger, const struct rj_source *source, uint64_t first,
                           const char *outcome)
{
    json_t *failure = rj_doc_put_object(ledger->failures, NULL);
    rj_doc_put_text(failure, "source", source->name);
    rj_doc_put_text(failure, "outcome", outcome);
    rj_doc_put_number(failure, "first", (int64_t)first);
    return failure;
}

/* A name server that does not answer gives the same statuses as a broker that does not. */
static bool may_be_stored(enum ramjet_status status)
{
    return (status == RAMJET_ERR_TIMEOUT || status == RAMJET_ERR_NETWORK ||
            status == RAMJET_ERR_PROTOCOL) &&
           rj_session_client()->producer.has_had_route;
}

void rj_ledger_flush(struct rj_ledger *ledger)
{
    if (ledger->count == 0) {
        return;
    }
    const struct rj_source *source = ledger->source;
    bool unknown = may_be_stored(ledger->error.status);
    json_t *failure =
        add_failure(ledger, source, ledger->first, unknown ? "unconfirmed" : "not sent");
    rj_doc_put_number(failure, "last", (int64_t)ledger->last);
    rj_doc_put_number(failure, "count", ledger->count);
    rj_doc_put_text(failure, "error", ledger->error.text);
    const char *which = source->unit == NULL ? ""
                        : ledger->first == ledger->last
                            ? rj_scratch_format(", %s %" PRIu64, source->unit, ledger->first)
                            : rj_scratch_format(", %ss %" PRIu64 "-%" PRIu64, source->unit,
                                                ledger->first, ledger->last);
    enum rj_exit status = rj_session_report(
        &ledger->error,
        rj_scratch_format("%s%s: %s", source->name, which,
                          unknown ? "unconfirmed, but possibly stored" : "not sent"));
    ledger->status = ledger->status != RJ_EXIT_OK ? ledger->status : status;
    ledger->count = 0;
}

void rj_ledger_note_sent(struct rj_ledger *ledger, size_t bytes)
{
    rj_ledger_flush(ledger);
    ledger->sent++;
    ledger->sent_bytes += (int64_t)bytes;
}

void rj_ledger_note_failed(struct rj_ledger *ledger, const struct rj_source *source,
                           uint64_t number, struct rj_slice text, const struct ramjet_error *error)
{
    if (ledger->count > 0 && (source != ledger->source || error->status != ledger->error.status ||
                              strcmp(error->text, ledger->error.text) != 0)) {
        rj_ledger_flush(ledger);
    }
    if (ledger->count++ == 0) {
        ledger->source = source;
        ledger->first = number;
        ledger->error = *error;
    }
    ledger->last = number;
    ledger->failed++;
    if (ledger->spool != NULL && text.len > 0) {
        (void)fwrite(text.data, 1, text.len, ledger->spool);
        /* A line that ends in CR would lose it on its way back in. */
        (void)fputs(ledger->terminator == '\n' && text.data[text.len - 1] == '\r' ? "\r" : "",
                    ledger->spool);
        (void)fputc(ledger->terminator, ledger->spool);
    }
}

void rj_ledger_note_unread(struct rj_ledger *ledger, const struct rj_source *source,
                           uint64_t number)
{
    rj_ledger_flush(ledger);
    (void)add_failure(ledger, source, number, "not read");
    (void)rj_cli_fail(RJ_EXIT_FAILED, "%s%s: not read", source->name,
                      source->unit != NULL
                          ? rj_scratch_format(", from %s %" PRIu64 " on", source->unit, number)
                          : "");
}
