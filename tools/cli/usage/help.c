#include "tools/cli/usage/help.h"

#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/usage/args.h"

#define COMMAND_COLUMNS 14
#define OPTION_COLUMNS 28

const char *rj_help_synopsis(const struct rj_verb *verb)
{
    const char *operands = verb->run == NULL         ? "COMMAND"
                           : rj_verb_is_family(verb) ? "[COMMAND]"
                                                     : verb->operands;
    return rj_scratch_format("%s%s%s [options]", rj_verb_title(verb), operands ? " " : "",
                             operands ? operands : "");
}

const char *rj_help_option_label(enum rj_option option)
{
    const struct rj_option_row *row = &rj_options[option];
    return rj_scratch_format("%s--%s%s%s",
                             row->letter ? rj_scratch_format("-%c, ", row->letter) : "", row->name,
                             row->value ? " " : "", row->value ? row->value : "");
}

static void put_heading(const char *heading)
{
    rj_builder_printf(rj_show_buffer(), "\n%s\n", rj_show_styled("1", heading));
}

static void put_item(const char *label, const char *text, int columns)
{
    struct rj_builder *out = rj_show_buffer();
    rj_builder_printf(out, "  %-*s", columns - 2, label);
    if ((int)strlen(label) > columns - 4) {
        rj_builder_printf(out, "\n%*s", columns, "");
    }
    rj_text_put_wrapped(out, text, columns);
}

static void put_option(enum rj_option option)
{
    put_item(rj_scratch_format("%s%s", rj_options[option].letter ? "" : "    ",
                               rj_help_option_label(option)),
             rj_options[option].help, OPTION_COLUMNS);
}

static void put_options(const struct rj_verb *verb)
{
    put_heading("Options");
    for (const enum rj_option *own = verb->options; *own != RJ_OPT_NONE; own++) {
        put_option(*own);
    }
    enum rj_option end = verb == &rj_verb_root ? RJ_OPT_FIRST_OWN : RJ_OPT_FIRST_CONNECTING;
    for (enum rj_option option = RJ_OPT_HELP; option < end; option++) {
        put_option(option);
    }
}

void rj_help_show(const struct rj_verb *verb)
{
    struct rj_builder *out = rj_show_buffer();
    rj_builder_printf(out, "%s.\n", verb->summary);
    put_heading("Usage");
    rj_builder_printf(out, "  %s\n", rj_help_synopsis(verb));
    if (verb->details != NULL) {
        rj_builder_printf(out, "\n  ");
        rj_text_put_wrapped(out, verb->details, 2);
    }
    if (rj_verb_is_family(verb)) {
        put_heading("Commands");
        for (const struct rj_verb *member = NULL; (member = rj_verb_next(verb, member)) != NULL;) {
            put_item(rj_verb_word(member), member->summary, COMMAND_COLUMNS);
        }
    }
    if (verb->run != NULL || verb == &rj_verb_root) {
        put_options(verb);
    }
    for (size_t i = 0; verb->examples[i] != NULL; i++) {
        if (i == 0) {
            put_heading("Examples");
        }
        rj_builder_printf(out, "  %s\n", verb->examples[i]);
    }
    if (rj_verb_is_family(verb)) {
        rj_builder_printf(out, "\n`%s COMMAND --help` explains each.\n", rj_verb_title(verb));
    } else if (!verb->offline) {
        rj_builder_printf(
            out, "\n`ramjet --help` has the options for name servers, accounts and TLS.\n");
    }
}

enum rj_exit rj_run_help(const struct rj_args *args)
{
    char *words[2];
    size_t count = rj_min(json_array_size(args->operands), RJ_COUNT_OF(words));
    for (size_t i = 0; i < count; i++) {
        words[i] = (char *)rj_args_operand(args, i);
    }
    struct rj_args asked;
    rj_args_init(&asked, count, words, args->now_ms);
    enum rj_exit status = asked.problem != NULL ? rj_args_check(&asked) : RJ_EXIT_OK;
    if (status == RJ_EXIT_OK) {
        rj_help_show(asked.verb);
    }
    rj_args_fini(&asked);
    return status;
}

enum rj_exit rj_run_version(const struct rj_args *args)
{
    (void)args;
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, "version", RJ_VERSION);
    rj_show_json(result);
    rj_show_line("ramjet %s", RJ_VERSION);
    return RJ_EXIT_OK;
}
