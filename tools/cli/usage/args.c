#include "tools/cli/usage/args.h"

RJ_PRINTF(3, 4)
static void object(struct rj_args *args, const char *hint, const char *format, ...)
{
    if (args->problem == NULL) {
        va_list list;
        va_start(list, format);
        args->problem = rj_scratch_vformat(format, list);
        va_end(list);
        args->hint = hint;
    }
}

static bool repeats(struct rj_slice name)
{
    return name.len > 3 && memmem(name.data, name.len, "...", 3) != NULL;
}

static struct rj_slice without_dots(struct rj_slice name)
{
    return rj_slice_cut(&name, '.');
}

struct rj_slice rj_option_type(enum rj_option option)
{
    const char *value = rj_options[option].value;
    return without_dots(rj_slice_of_text(value != NULL ? value : ""));
}

/* As the table spells it, with any brackets and dots. */
static struct rj_slice operand_name(const struct rj_verb *verb, size_t index)
{
    struct rj_slice rest = rj_slice_of_text(verb->operands != NULL ? verb->operands : "");
    struct rj_slice name = rj_slice_cut(&rest, ' ');
    for (; index > 0 && name.len > 0 && !repeats(name); index--) {
        name = rj_slice_cut(&rest, ' ');
    }
    return index > 0 && name.len > 0 && name.data[0] != '['
               ? rj_slice_of_text(rj_scratch_format("[%.*s]", RJ_SLICE_ARGS(name)))
               : name;
}

struct rj_slice rj_operand_type(const struct rj_verb *verb, size_t index)
{
    struct rj_slice name = operand_name(verb, index);
    if (rj_slice_starts_with(name, RJ_LITERAL("["))) {
        name = rj_slice_of(name.data + 1, name.len - 2);
    }
    return without_dots(name);
}

/* `name` is as typed: "--key" or "-k". */
static enum rj_option find_option(struct rj_args *args, const char *name)
{
    struct rj_guess guess = {.word = name + strspn(name, "-")};
    for (enum rj_option option = RJ_OPT_HELP; option < RJ_OPT_END; option++) {
        const struct rj_option_row *row = &rj_options[option];
        if (rj_verb_takes(args->verb, option)) {
            if (name[1] == '-' ? strcmp(name + 2, row->name) == 0 : name[1] == row->letter) {
                return option;
            }
            rj_guess_consider(&guess, row->name);
        }
    }
    object(args, guess.best ? rj_scratch_format("Did you mean --%s?", guess.best) : NULL,
           "`%s` has no option %s", rj_verb_title(args->verb), name);
    return RJ_OPT_NONE;
}

static void note_value(struct rj_args *args, enum rj_option option, const char *text)
{
    const struct rj_option_row *row = &rj_options[option];
    struct rj_typed typed = {0};
    const char *wanted = row->value != NULL
                             ? rj_typed_read(rj_option_type(option), text, args->now_ms, &typed)
                             : NULL;
    if (wanted != NULL) {
        object(args, NULL, "--%s takes %s, not \"%s\"", row->name, wanted, text);
    }
    if (args->values[option] == NULL) {
        args->values[option] = rj_scratch_need(json_array());
    } else if (row->value != NULL && !repeats(rj_slice_of_text(row->value))) {
        object(args, NULL, "--%s is given twice", row->name);
    }
    rj_doc_put_text(args->values[option], NULL, text);
}

static void take_long(struct rj_args *args, const char *word)
{
    const char *equals = strchrnul(word, '=');
    const char *name = rj_scratch_text(rj_slice_of(word, (size_t)(equals - word)));
    enum rj_option option = find_option(args, name);
    if (option == RJ_OPT_NONE) {
        return;
    }
    if (rj_options[option].value != NULL && *equals == '\0') {
        args->awaited = option;
    } else if (rj_options[option].value == NULL && *equals != '\0') {
        object(args, NULL, "%s takes no value", name);
    } else {
        note_value(args, option, equals + (*equals != '\0'));
    }
}

static void take_letters(struct rj_args *args, const char *letters)
{
    for (; *letters != '\0'; letters++) {
        enum rj_option option = find_option(args, (char[]){'-', *letters, '\0'});
        if (option == RJ_OPT_NONE) {
            return;
        }
        if (rj_options[option].value == NULL) {
            note_value(args, option, "");
        } else if (letters[1] == '\0') {
            args->awaited = option;
        } else {
            note_value(args, option, letters + 1);
            return;
        }
    }
}

/* The words of other tools for the same things. */
static const char *synonym_of(const char *word)
{
    static const char *const synonyms[][2] = {
        {"produce", "send"},   {"publish", "send"},     {"pub", "send"},      {"consume", "tail"},
        {"sub", "tail"},       {"read", "tail"},        {"ls", "list"},       {"rm", "delete"},
        {"remove", "delete"},  {"add", "create"},       {"info", "describe"}, {"show", "describe"},
        {"alter", "update"},   {"edit", "update"},      {"seek", "reset"},    {"acl", "user"},
        {"consumer", "group"}, {"replicas", "cluster"}, {"fsck", "verify"},   {"man", "manual"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(synonyms); i++) {
        if (strcmp(word, synonyms[i][0]) == 0) {
            return synonyms[i][1];
        }
    }
    return word;
}

static void take_command(struct rj_args *args, const char *word)
{
    const struct rj_verb *family = args->verb;
    const struct rj_verb *found = rj_verb_find(family, word);
    if (found != NULL) {
        args->verb = found;
        return;
    }
    struct rj_guess guess = {.word = synonym_of(word)};
    for (const struct rj_verb *verb = NULL; (verb = rj_verb_next(family, verb)) != NULL;) {
        rj_guess_consider(&guess, rj_verb_word(verb));
    }
    const char *meant = guess.best ? rj_verb_find(family, guess.best)->name : NULL;
    for (const struct rj_verb *verb = rj_verbs; meant == NULL && verb->name != NULL; verb++) {
        meant = family == &rj_verb_root && strcmp(rj_verb_word(verb), guess.word) == 0 ? verb->name
                                                                                       : NULL;
    }
    object(args, meant != NULL ? rj_scratch_format("Did you mean `ramjet %s`?", meant) : NULL,
           "`%s` has no command \"%s\"", rj_verb_title(family), word);
}

static void take_operand(struct rj_args *args, const char *word)
{
    struct rj_slice type = rj_operand_type(args->verb, json_array_size(args->operands));
    struct rj_typed typed = {0};
    const char *wanted = type.len > 0 ? rj_typed_read(type, word, args->now_ms, &typed) : NULL;
    if (type.len == 0) {
        /* It is not repeated, since it may be a secret that was meant for `user create`. */
        object(args, NULL, "`%s` has too many arguments; it takes %s", rj_verb_title(args->verb),
               args->verb->operands != NULL ? args->verb->operands : "none");
    } else if (wanted != NULL) {
        object(args, NULL, "argument %zu of `%s` must be %s", json_array_size(args->operands) + 1,
               rj_verb_title(args->verb), wanted);
    }
    rj_doc_put_text(args->operands, NULL, word);
}

void rj_args_init(struct rj_args *args, size_t count, char *const *words, int64_t now_ms)
{
    *args = (struct rj_args){
        .verb = &rj_verb_root, .operands = rj_scratch_need(json_array()), .now_ms = now_ms};
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        if (args->awaited != RJ_OPT_NONE) {
            note_value(args, args->awaited, word);
            args->awaited = RJ_OPT_NONE;
        } else if (args->verb == &rj_verb_root && strcmp(word, "--version") == 0) {
            take_command(args, "version");
        } else if (args->options_ended || word[0] != '-' || word[1] == '\0') {
            (rj_verb_is_family(args->verb) ? take_command : take_operand)(args, word);
        } else if (strcmp(word, "--") == 0) {
            args->options_ended = true;
        } else if (word[1] == '-') {
            take_long(args, word);
        } else {
            take_letters(args, word + 1);
        }
    }
}

void rj_args_fini(struct rj_args *args)
{
    json_decref(args->operands);
    for (size_t i = 0; i < RJ_OPT_END; i++) {
        json_decref(args->values[i]);
    }
}

enum rj_exit rj_args_refuse(const struct rj_args *args, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    (void)rj_cli_fail(RJ_EXIT_USAGE, "%s", rj_scratch_vformat(format, list));
    va_end(list);
    if (args->hint != NULL) {
        rj_cli_hint("%s", args->hint);
    } else {
        rj_cli_hint("See `%s --help`.", rj_verb_title(args->verb));
    }
    return RJ_EXIT_USAGE;
}

enum rj_exit rj_args_check(const struct rj_args *args)
{
    struct rj_slice next = operand_name(args->verb, json_array_size(args->operands));
    if (args->problem != NULL) {
        return rj_args_refuse(args, "%s", args->problem);
    }
    if (args->awaited != RJ_OPT_NONE) {
        return rj_args_refuse(args, "--%s needs a value: %.*s", rj_options[args->awaited].name,
                              RJ_SLICE_ARGS(rj_option_type(args->awaited)));
    }
    if (next.len > 0 && next.data[0] != '[' && !rj_args_has(args, RJ_OPT_HELP)) {
        return rj_args_refuse(args, "`%s` needs %s", rj_verb_title(args->verb),
                              args->verb->operands);
    }
    return RJ_EXIT_OK;
}

enum rj_exit rj_args_at_most_one(const struct rj_args *args, const enum rj_option *options)
{
    const char *first = NULL;
    for (; *options != RJ_OPT_NONE; options++) {
        if (rj_args_has(args, *options) && first != NULL) {
            return rj_args_refuse(args, "--%s and --%s do not go together", first,
                                  rj_options[*options].name);
        }
        first = rj_args_has(args, *options) ? rj_options[*options].name : first;
    }
    return RJ_EXIT_OK;
}

const char *rj_args_operand(const struct rj_args *args, size_t index)
{
    return json_string_value(json_array_get(args->operands, index));
}

const char *rj_args_nth(const struct rj_args *args, enum rj_option option, size_t index)
{
    return json_string_value(json_array_get(args->values[option], index));
}

bool rj_args_has(const struct rj_args *args, enum rj_option option)
{
    return args->values[option] != NULL;
}

const char *rj_args_text(const struct rj_args *args, enum rj_option option)
{
    return rj_args_nth(args, option, 0);
}

const char *rj_args_joined(const struct rj_args *args, enum rj_option option, const char *separator)
{
    struct rj_builder text = rj_builder_growing();
    for (size_t i = 0; i < json_array_size(args->values[option]); i++) {
        rj_builder_printf(&text, "%s%s", i > 0 ? separator : "", rj_args_nth(args, option, i));
    }
    return rj_args_has(args, option) ? rj_scratch_finish(&text) : NULL;
}

static struct rj_typed typed_of(const struct rj_args *args, enum rj_option option, int64_t fallback)
{
    struct rj_typed typed = {.number = fallback};
    if (rj_args_has(args, option)) {
        (void)rj_typed_read(rj_option_type(option), rj_args_text(args, option), args->now_ms,
                            &typed);
    }
    return typed;
}

int64_t rj_args_number(const struct rj_args *args, enum rj_option option, int64_t fallback)
{
    return typed_of(args, option, fallback).number;
}

struct rj_place rj_args_place(const struct rj_args *args, enum rj_option option)
{
    return typed_of(args, option, 0).place;
}

const char *rj_args_queue_broker(const struct rj_args *args, enum rj_option option)
{
    const char *text = rj_args_text(args, option);
    const char *colon = text != NULL ? strrchr(text, ':') : NULL;
    return colon != NULL ? rj_scratch_text(rj_slice_of(text, (size_t)(colon - text))) : NULL;
}
