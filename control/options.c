#include "control/options.h"

#include <getopt.h>

#include "codec/base/assert.h"
#include "control/config/apache.h"
#include "control/config/file.h"

const char rj_options_help[] =
    "Usage: ramjetd [-c FILE] [-n NAMESERVERS] [--set SECTION.KEY=VALUE]... [--check]\n"
    "\n"
    "Runs the Ramjet message broker and its name server. With no arguments it keeps its data\n"
    "in ./data, and RocketMQ clients reach it through 127.0.0.1:9876.\n"
    "\n"
    "  -c, --config FILE     read keys from an INI file, or RocketMQ's broker.conf\n"
    "  -n HOST:PORT,...      register with these name servers (broker.nameservers)\n"
    "      --set KEY=VALUE   set one key, over the file's value\n"
    "      --check           check the configuration, print what would run, and exit\n"
    "      --reference       print every key with its default, and exit; --reference=sample\n"
    "                        prints them as a config file, and --reference=man as a manual page\n"
    "  -h, --help            print this help\n"
    "      --version         print the version\n"
    "\n"
    "Example:\n"
    "  ramjetd --set store.dir=/var/lib/ramjet --set cores.io=1 --set cores.dispatch=2,3\n"
    "\n"
    "SIGHUP reads the file again, and changes what can change without a restart.\n"
    "The exit status is 0 after SIGTERM or SIGINT, 1 after a failure, and 2 for a mistake in the\n"
    "arguments or the configuration.\n";

enum {
    OPERAND = 1, /* What getopt gives for a word that is no option. */
    OPTION_SET = 256,
    OPTION_CHECK,
    OPTION_REFERENCE,
    OPTION_VERSION
};

static void rewind_options(void)
{
    optind = 0;
    opterr = 0;
}

static int next_option(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"set", required_argument, NULL, OPTION_SET},
        {"check", no_argument, NULL, OPTION_CHECK},
        {"reference", optional_argument, NULL, OPTION_REFERENCE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, OPTION_VERSION},
        {0},
    };
    return getopt_long(argc, argv, "-:c:hn:", options, NULL);
}

static enum rj_err refuse(const char *word, const char *cause)
{
    rj_report(RJ_ERROR, "%s: %s; see ramjetd --help", word, cause);
    return RJ_ERR_INVALID;
}

static enum rj_err choose_reference(const char *word, const char *form, enum rj_action *action)
{
    if (form == NULL) {
        *action = RJ_ACTION_REFERENCE;
    } else if (strcmp(form, "sample") == 0) {
        *action = RJ_ACTION_SAMPLE;
    } else if (strcmp(form, "man") == 0) {
        *action = RJ_ACTION_MANUAL;
    } else {
        return refuse(word, "the other forms are sample and man");
    }
    return RJ_OK;
}

static enum rj_err read_flags(int argc, char **argv, const char **file, enum rj_action *action)
{
    rewind_options();
    for (int at = 1, option; (option = next_option(argc, argv)) != -1; at = optind) {
        switch (option) {
        case 'c':
            if (*file != NULL) {
                return refuse(argv[at], "only one config file can be given");
            }
            *file = optarg;
            break;
        case 'n':
        case OPTION_SET:
            break;
        case OPTION_CHECK:
            *action = RJ_ACTION_CHECK;
            break;
        case OPTION_REFERENCE:
            return choose_reference(argv[at], optarg, action);
        case 'h':
            *action = RJ_ACTION_HELP;
            return RJ_OK;
        case OPTION_VERSION:
            *action = RJ_ACTION_VERSION;
            return RJ_OK;
        case ':':
            return refuse(argv[at], "needs a value");
        case OPERAND:
            return refuse(argv[at], "a file goes after -c, and a key after --set");
        default:
            return refuse(argv[at], "no such option");
        }
    }
    return optind < argc ? refuse(argv[optind], "no such option") : RJ_OK;
}

enum rj_err rj_options_parse(int argc, char **argv, struct rj_config *config,
                             enum rj_action *action)
{
    const char *file = NULL;
    *action = RJ_ACTION_SERVE;
    rj_config_init(config);
    enum rj_err err = read_flags(argc, argv, &file, action);
    if (err != RJ_OK || (*action != RJ_ACTION_SERVE && *action != RJ_ACTION_CHECK)) {
        return err;
    }
    if (file != NULL) {
        err = rj_config_read_file(config, file);
    }
    rewind_options();
    for (int option; err == RJ_OK && (option = next_option(argc, argv)) != -1;) {
        if (option == OPTION_SET) {
            err = rj_config_assign(config, optarg);
        } else if (option == 'n') {
            RJ_ASSERT(optarg != NULL);
            err = rj_config_set(config, RJ_LITERAL("broker.nameservers"), rj_slice_of_text(optarg),
                                "-n", 0);
        }
    }
    if (err == RJ_OK) {
        rj_apache_settle_address(config);
    }
    return err;
}
