#include "control/config/reference.h"

#include "control/config/alias.h"
#include "control/config/text.h"

#define SAMPLE_COLUMNS 80

static const char *const changed_by[] = {
    [RJ_LIVE_NEVER] = "restart",
    [RJ_LIVE_FILE] = "SIGHUP",
    [RJ_LIVE_REMOTE] = "SIGHUP, mqadmin",
};

/* One form of the reference. A heading is "store" or "listener.NAME". */
struct form {
    void (*put_heading)(struct rj_builder *out, const struct rj_key *key, const char *suffix);
    void (*put_key)(struct rj_builder *out, const struct rj_key *key, struct rj_builder *scratch);
};

static void put_table(struct rj_builder *out, struct form form, struct rj_key_table table,
                      const char *suffix)
{
    struct rj_builder scratch = rj_builder_growing();
    for (const struct rj_key *key = table.begin; key < table.end; key++) {
        if (key == table.begin || strcmp(key->section, key[-1].section) != 0) {
            form.put_heading(out, key, suffix);
        }
        scratch.len = 0;
        form.put_key(out, key, &scratch);
    }
    out->failed |= scratch.failed;
    rj_builder_fini(&scratch);
}

static void put_keys(struct rj_builder *out, struct form form)
{
    put_table(out, form, rj_keys, "");
    put_table(out, form, rj_listener_keys, ".NAME");
}

/* Adds the key's Apache names, and how their values differ. */
static void put_aliases(struct rj_builder *out, const struct rj_value_rules *rules)
{
    const char *separator = "";
    for (struct rj_slice names = rj_slice_of_text(rules->apache); names.len > 0; separator = ", ") {
        struct rj_slice name = rj_slice_cut(&names, ' ');
        rj_builder_printf(out, "%s`%.*s`", separator, RJ_SLICE_ARGS(name));
    }
    if (rules->apache_unit != NULL) {
        rj_builder_printf(out, ", in `%s`", rules->apache_unit);
    }
    separator = ": ";
    struct rj_slice pairs = rj_slice_of_text(rules->apache_words ? rules->apache_words : "");
    for (; pairs.len > 0; separator = ", ") {
        struct rj_slice ours = rj_slice_cut(&pairs, ' ');
        struct rj_slice theirs = rj_slice_cut(&ours, '=');
        rj_builder_printf(out, "%s`%.*s` ", separator, RJ_SLICE_ARGS(theirs));
        if (ours.len > 0) {
            rj_builder_printf(out, "gives `%.*s`", RJ_SLICE_ARGS(ours));
        } else {
            rj_builder_printf(out, "changes nothing");
        }
    }
}

static void put_markdown_heading(struct rj_builder *out, const struct rj_key *key,
                                 const char *suffix)
{
    rj_builder_printf(out,
                      "\n### `[%s%s]`\n\n"
                      "| Key | Default | Takes | Meaning | Changed by | In broker.conf |\n"
                      "| --- | --- | --- | --- | --- | --- |\n",
                      key->section, suffix);
}

static void put_markdown_key(struct rj_builder *out, const struct rj_key *key,
                             struct rj_builder *scratch)
{
    (void)scratch;
    rj_builder_printf(out, "| `%s` | ", key->name);
    if (key->fallback != NULL) {
        rj_builder_printf(out, "`%s` | ", key->fallback);
    } else {
        rj_builder_printf(out, "required | ");
    }
    rj_value_describe(&key->rules, out);
    rj_builder_printf(out, " | %s | %s | ", key->help, changed_by[key->rules.live]);
    if (key->rules.apache != NULL) {
        put_aliases(out, &key->rules);
        rj_builder_u8(out, ' ');
    }
    rj_builder_printf(out, "|\n");
}

void rj_reference_put_markdown(struct rj_builder *out)
{
    rj_builder_printf(out, "## Keys\n\nThis section is the output of `ramjetd --reference`.\n");
    put_keys(out, (struct form){put_markdown_heading, put_markdown_key});
}

static void put_sentences(struct rj_builder *out, const struct rj_key *key)
{
    rj_builder_printf(out, "%s It takes ", key->help);
    rj_value_describe(&key->rules, out);
    rj_builder_u8(out, '.');
    if (key->rules.live != RJ_LIVE_NEVER) {
        rj_builder_printf(out, " SIGHUP%s can change it.",
                          key->rules.live == RJ_LIVE_REMOTE ? " and mqadmin" : "");
    }
}

/* Adds one line of text, in which what stands between backquotes is bold. */
static void put_roff(struct rj_builder *out, struct rj_slice text)
{
    bool bold = false;
    rj_builder_printf(out, "\\&");
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '`') {
            bold = !bold;
            rj_builder_printf(out, "\\f%c", bold ? 'B' : 'R');
        } else if (text.data[i] == '\\') {
            rj_builder_printf(out, "\\e");
        } else {
            rj_builder_printf(out, "%s%c", bold && text.data[i] == '-' ? "\\" : "", text.data[i]);
        }
    }
    rj_builder_u8(out, '\n');
}

static void put_manual_heading(struct rj_builder *out, const struct rj_key *key, const char *suffix)
{
    rj_builder_printf(out, ".SS [%s%s]\n", key->section, suffix);
}

static void put_manual_key(struct rj_builder *out, const struct rj_key *key,
                           struct rj_builder *scratch)
{
    rj_builder_printf(out, ".TP\n");
    rj_builder_printf(scratch, "`%s` %s%s", key->name, key->fallback != NULL ? "= " : "(required)",
                      key->fallback != NULL ? key->fallback : "");
    put_roff(out, rj_builder_slice(scratch));
    scratch->len = 0;
    put_sentences(scratch, key);
    if (key->rules.apache != NULL) {
        rj_builder_printf(scratch, " In broker.conf it is ");
        put_aliases(scratch, &key->rules);
        rj_builder_u8(scratch, '.');
    }
    put_roff(out, rj_builder_slice(scratch));
}

void rj_reference_put_manual(struct rj_builder *out)
{
    static const char *const paragraphs[] = {
        "The file holds `[section]` headings and `key = value` lines, in UTF-8. Letter case, "
        "indentation and line endings do not matter, except that paths and names keep their case. "
        "`#` or `;` starts a comment at the start of a line or after a space. Before the first "
        "heading, a key is written in full, as `store.dir`.",
        "Sizes are in bytes, or in powers of 1024 with `K`, `M`, `G` or `T`, `KiB` and so on. "
        "Durations take `us`, `ms`, `s`, `m`, `h` or `d`.",
        "An Apache RocketMQ `broker.conf` is read as it is. Its keys that have no meaning here are "
        "listed at start, and a file that asks for replication is refused.",
        "Each key is shown with its default. A change takes a restart, unless it says otherwise.",
    };
    rj_builder_printf(out, ".TH RAMJET.CONF 5 \"\" \"Ramjet " RJ_VERSION "\" \"File Formats\"\n"
                           ".nh\n.ad l\n"
                           ".SH NAME\nramjet.conf \\- configuration of the Ramjet message broker\n"
                           ".SH SYNOPSIS\n.I /etc/ramjet/ramjet.conf\n.SH DESCRIPTION\n");
    for (size_t i = 0; i < RJ_COUNT_OF(paragraphs); i++) {
        rj_builder_printf(out, "%s", i > 0 ? ".PP\n" : "");
        put_roff(out, rj_slice_of_text(paragraphs[i]));
    }
    rj_builder_printf(out, ".SH KEYS\n");
    put_keys(out, (struct form){put_manual_heading, put_manual_key});
    rj_builder_printf(out, ".SH SEE ALSO\n.BR ramjet (1),\n.BR ramjetd (8)\n");
}

static void put_sample_heading(struct rj_builder *out, const struct rj_key *key, const char *suffix)
{
    rj_builder_printf(out, "\n%s[%s%s]\n", suffix[0] != '\0' ? "#" : "", key->section, suffix);
}

static void put_sample_key(struct rj_builder *out, const struct rj_key *key,
                           struct rj_builder *scratch)
{
    put_sentences(scratch, key);
    size_t column = SAMPLE_COLUMNS;
    for (struct rj_slice rest = rj_builder_slice(scratch); rest.len > 0;) {
        struct rj_slice word = rj_slice_cut(&rest, ' ');
        if (column + 1 + word.len > SAMPLE_COLUMNS) {
            rj_builder_printf(out, "\n#");
            column = 1;
        }
        rj_builder_printf(out, " %.*s", RJ_SLICE_ARGS(word));
        column += 1 + word.len;
    }
    rj_builder_printf(out, "\n#%s =%s%s\n", key->name, key->fallback != NULL ? " " : "",
                      key->fallback != NULL ? key->fallback : "");
}

void rj_reference_put_sample(struct rj_builder *out)
{
    rj_builder_printf(out, "# Ramjet's configuration; see ramjet.conf(5). A key behind a # shows "
                           "its default.\n# `ramjetd -c FILE --check` checks a change.\n");
    put_keys(out, (struct form){put_sample_heading, put_sample_key});
}
