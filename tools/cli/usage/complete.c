#include "tools/cli/usage/complete.h"

#include "tools/cli/cluster/names.h"
#include "tools/cli/output/show.h"
#include "tools/cli/usage/args.h"

/* bash cuts words at colons and equals signs too, so the script puts them together again. */
static const char bash[] =
    "_ramjet() {\n"
    "    local words=() word='' i line=${COMP_LINE:0:COMP_POINT} "
    "current=${COMP_WORDS[COMP_CWORD]}\n"
    "    for ((i = 0; i <= COMP_CWORD; i++)); do\n"
    "        if [[ $line == [[:space:]]* && -n $word ]]; then words+=(\"$word\") word=''; fi\n"
    "        line=${line#\"${line%%[![:space:]]*}\"}\n"
    "        line=${line#\"${COMP_WORDS[i]}\"}\n"
    "        word+=${COMP_WORDS[i]}\n"
    "    done\n"
    "    [[ $current == = ]] && current=''\n"
    "    COMPREPLY=()\n"
    "    while IFS=$'\\t' read -r line _; do\n"
    "        case $line in\n"
    "        :file) compopt -o default 2>/dev/null ;;\n"
    "        :dir) compopt -o dirnames 2>/dev/null ;;\n"
    "        *) COMPREPLY+=(\"${line:${#word}-${#current}}\") ;;\n"
    "        esac\n"
    "    done < <(\"${COMP_WORDS[0]}\" " RJ_COMPLETE_WORD
    " \"${words[@]:1}\" \"$word\" 2>/dev/null)\n"
    "    return 0\n"
    "}\n"
    "complete -F _ramjet ramjet\n";

static const char zsh[] =
    "#compdef ramjet\n"
    "_ramjet() {\n"
    "    local -a lines\n"
    "    lines=(${(f)\"$(${words[1]} " RJ_COMPLETE_WORD
    " \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
    "    case $lines[1] in\n"
    "    :file) compset -P '--*='; _files ;;\n"
    "    :dir) compset -P '--*='; _files -/ ;;\n"
    "    *) lines=(${lines//$'\\t'/:}); _describe ramjet lines ;;\n"
    "    esac\n"
    "}\n"
    "if [[ $funcstack[1] == _ramjet ]]; then _ramjet \"$@\"; else compdef _ramjet ramjet; fi\n";

static const char fish[] =
    "function __ramjet_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l word (commandline -ct)\n"
    "    set -l lines ($words[1] " RJ_COMPLETE_WORD " $words[2..] \"$word\" 2>/dev/null)\n"
    "    switch \"$lines[1]\"\n"
    "        case :file\n"
    "            __fish_complete_path \"$word\"\n"
    "        case :dir\n"
    "            __fish_complete_directories \"$word\"\n"
    "        case '*'\n"
    "            string join \\n -- $lines\n"
    "    end\n"
    "end\n"
    "complete -c ramjet -f -a '(__ramjet_complete)'\n";

enum rj_exit rj_run_completion(const struct rj_args *args)
{
    static const char *const scripts[] = {bash, zsh, fish};
    struct rj_typed shell = {0};
    (void)rj_typed_read(rj_operand_type(args->verb, 0), rj_args_operand(args, 0), 0, &shell);
    rj_builder_put(rj_show_buffer(), rj_slice_of_text(scripts[shell.number]));
    return RJ_EXIT_OK;
}

static void offer(const char *typed, const char *candidate, const char *description)
{
    if (strncmp(candidate, typed, strlen(typed)) == 0) {
        const char *end = strstr(description, ". ");
        int len = end != NULL ? (int)(end - description) + 1 : (int)strlen(description);
        rj_builder_printf(rj_show_buffer(), "%s%s%.*s\n", candidate, len > 0 ? "\t" : "", len,
                          description);
    }
}

/* A name from a server goes on the command line unquoted, so it must mean nothing to a shell. */
static bool is_plain(const char *name)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%_.-";
    return name[strspn(name, plain)] == '\0';
}

/* `before` is the start of the word, as in "--from=". */
static void offer_values(const struct rj_args *args, struct rj_slice type, const char *before,
                         const char *typed)
{
    bool file = rj_slice_equal(type, RJ_LITERAL("FILE"));
    if (file || rj_slice_equal(type, RJ_LITERAL("DIR"))) {
        rj_show_line("%s", file ? ":file" : ":dir");
        return;
    }
    type = rj_slice_equal(type, RJ_LITERAL("PLACE")) ? RJ_LITERAL("start|now") : type;
    if (type.len > 0 && memchr(type.data, '|', type.len) != NULL) {
        while (type.len > 0) {
            struct rj_slice choice = rj_slice_cut(&type, '|');
            offer(typed, rj_scratch_format("%s%.*s", before, RJ_SLICE_ARGS(choice)), "");
        }
        return;
    }
    json_t *names = args->verb->offline ? NULL : rj_names_for_completion(args, type);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name != NULL && is_plain(name)) {
            offer(typed, rj_scratch_format("%s%s", before, name), "");
        }
    }
}

static void offer_options(const struct rj_args *args, const char *typed)
{
    for (enum rj_option option = RJ_OPT_HELP; option < RJ_OPT_END; option++) {
        if (rj_verb_takes(args->verb, option)) {
            const char *before = rj_scratch_format("--%s=", rj_options[option].name);
            if (strncmp(typed, before, strlen(before)) == 0) {
                offer_values(args, rj_option_type(option), before, typed);
            }
            offer(typed, rj_scratch_format("--%s", rj_options[option].name),
                  rj_options[option].help);
        }
    }
}

enum rj_exit rj_complete(size_t count, char *const *words, int64_t now_ms)
{
    const char *typed = count > 0 ? words[--count] : "";
    bool asks_help = count > 0 && strcmp(words[0], "help") == 0;
    struct rj_args args;
    rj_args_init(&args, count - asks_help, words + asks_help, now_ms);
    if (args.awaited != RJ_OPT_NONE) {
        offer_values(&args, rj_option_type(args.awaited), "", typed);
    } else if (typed[0] == '-' && !args.options_ended) {
        offer_options(&args, typed);
    } else if (rj_verb_is_family(args.verb)) {
        for (const struct rj_verb *verb = NULL; (verb = rj_verb_next(args.verb, verb)) != NULL;) {
            offer(typed, rj_verb_word(verb), verb->summary);
        }
    } else if (!asks_help) {
        offer_values(&args, rj_operand_type(args.verb, json_array_size(args.operands)), "", typed);
    }
    rj_args_fini(&args);
    return RJ_EXIT_OK;
}
