/* `ramjet manual`: the manual page in roff, from the table. */
#include "tools/cli/output/show.h"
#include "tools/cli/usage/help.h"

/* Adds a line of text after `before`, which is roff. */
static void put(const char *before, const char *text)
{
    struct rj_builder *out = rj_show_buffer();
    rj_builder_printf(out, "%s\\&", before);
    for (; *text != '\0'; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                                             : NULL;
        rj_builder_put(out, escape != NULL ? rj_slice_of_text(escape) : rj_slice_of(text, 1));
    }
    rj_builder_u8(out, '\n');
}

static void put_item(const char *label, const char *text)
{
    put(".TP\n.B\n", label);
    put("", text);
}

static void put_examples(const struct rj_verb *verb)
{
    for (size_t i = 0; verb->examples[i] != NULL; i++) {
        put(i == 0 ? ".PP\n.EX\n" : "", verb->examples[i]);
        rj_builder_printf(rj_show_buffer(), "%s", verb->examples[i + 1] == NULL ? ".EE\n" : "");
    }
}

static void put_verb(const struct rj_verb *verb)
{
    put(".SS ", rj_help_synopsis(verb));
    put("", rj_scratch_format("%s.", verb->summary));
    if (verb->details != NULL) {
        put("", verb->details);
    }
    for (const enum rj_option *own = verb->options; *own != RJ_OPT_NONE; own++) {
        put_item(rj_help_option_label(*own), rj_options[*own].help);
    }
    put_examples(verb);
}

enum rj_exit rj_run_manual(const struct rj_args *args)
{
    (void)args;
    rj_builder_printf(rj_show_buffer(),
                      ".TH RAMJET 1 \"\" \"Ramjet %s\" \"User Commands\"\n.nh\n.ad l\n"
                      ".SH NAME\nramjet \\- %s\n",
                      RJ_VERSION, rj_verb_root.summary);
    put(".SH SYNOPSIS\n", rj_help_synopsis(&rj_verb_root));
    put_examples(&rj_verb_root);
    put(".SH OPTIONS\n", "These go anywhere on the line. Commands that connect take them all.");
    for (enum rj_option option = RJ_OPT_HELP; option < RJ_OPT_FIRST_OWN; option++) {
        put_item(rj_help_option_label(option), rj_options[option].help);
    }
    put(".SH COMMANDS\n", "An option whose value ends in three dots can be repeated.");
    for (const struct rj_verb *verb = rj_verbs; verb->name != NULL; verb++) {
        if (verb->run != NULL) {
            put_verb(verb);
        }
    }
    put(".SH VALUES\n", "Letter case does not matter in units and choices.");
    put_item("DURATION", "Numbers with the units ms, s, m, h and d, as in 1.5s or 1h30m.");
    put_item("TIME", "2027-01-31, 2027-01-31T15:04:05.250, or 15:04 for today. It is local unless "
                     "it ends in Z or +01:00. -10m and +1h count from now.");
    put_item("SIZE", "Bytes, or with K, M or G, powers of 1024.");
    put(".SH EXIT STATUS\n", "Messages about a failure go to standard error, with --json too.");
#define X(name, status, meaning) put_item(#status, meaning);
    RJ_EXITS(X)
#undef X
    put(".SH ENVIRONMENT\n", "Besides the variables named above, NO_COLOR turns colours off.");
    rj_builder_printf(rj_show_buffer(), ".SH SEE ALSO\n.BR ramjetd (8)\n");
    return RJ_EXIT_OK;
}
