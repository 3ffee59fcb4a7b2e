#include "tools/cli/cluster/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "codec/base/trim.h"
#include "codec/rocketmq/signature.h"
#include "tools/cli/output/document.h"
#include "tools/cli/output/text.h"

#define MAX_SECRET_BYTES 1024
#define MAX_CREDENTIALS_BYTES (16 * RJ_KIB)

/* Reads no further than the first line, and trims it. NULL and errno on failure. */
static const char *read_line(int file)
{
    uint8_t bytes[MAX_SECRET_BYTES + 1];
    size_t len = 0;
    ssize_t got = 0;
    while (len < sizeof bytes && (got = read(file, bytes + len, 1)) == 1 && bytes[len] != '\n') {
        len++;
    }
    struct rj_slice line = rj_text_unmark(rj_slice_of(bytes, len));
    errno = len == sizeof bytes ? EFBIG : errno;
    const char *text = got < 0 || len == sizeof bytes ? NULL : rj_scratch_text(rj_text_trim(line));
    explicit_bzero(bytes, sizeof bytes);
    return text;
}

static void do_nothing(int number)
{
    (void)number;
}

/* Ctrl-C fails the read, so that the terminal gets its echo back. */
static const char *prompt(int terminal, const char *question)
{
    struct termios before;
    if (tcgetattr(terminal, &before) != 0) {
        return NULL;
    }
    struct sigaction usual;
    (void)sigaction(SIGINT, &(struct sigaction){.sa_handler = do_nothing}, &usual);
    struct termios silent = before;
    silent.c_lflag &= ~(tcflag_t)ECHO;
    (void)tcsetattr(terminal, TCSAFLUSH, &silent);
    (void)dprintf(terminal, "%s: ", rj_text_safe(rj_slice_of_text(question)));
    const char *answer = read_line(terminal);
    int error = errno;
    (void)tcsetattr(terminal, TCSANOW, &before);
    (void)sigaction(SIGINT, &usual, NULL);
    (void)dprintf(terminal, "\n");
    errno = error;
    return answer;
}

static enum rj_exit ask(const struct rj_secret_source *source, const char **secret)
{
    int terminal =
        source->prompts && isatty(STDERR_FILENO) ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    if (terminal < 0) {
        (void)rj_cli_fail(RJ_EXIT_USAGE,
                          "there is no terminal on which to ask for the secret of \"%s\"",
                          source->account);
        rj_cli_hint("Put it in a file and pass --%s, or set %s.", source->option, source->variable);
        return RJ_EXIT_USAGE;
    }
    *secret =
        prompt(terminal, rj_scratch_format("%s for %s", source->is_new ? "New secret" : "Secret",
                                           source->account));
    const char *again = *secret != NULL && source->is_new ? prompt(terminal, "Again") : *secret;
    enum rj_exit status = RJ_EXIT_OK;
    if (again == NULL) {
        status = errno == EINTR
                     ? RJ_EXIT_INTERRUPTED
                     : rj_cli_fail(RJ_EXIT_FAILED, "cannot read the secret: %s", strerror(errno));
    } else if (strcmp(again, *secret) != 0) {
        status = rj_cli_fail(RJ_EXIT_FAILED, "the two secrets differ, so nothing was done");
    }
    (void)close(terminal);
    return status;
}

static enum rj_exit load(const char *path, const char **secret)
{
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    *secret = file >= 0 ? read_line(file) : NULL;
    int error = errno;
    if (file >= 0) {
        (void)close(file);
    }
    return *secret != NULL ? RJ_EXIT_OK
                           : rj_cli_fail(RJ_EXIT_FAILED, "cannot read a secret from \"%s\": %s",
                                         path, strerror(error));
}

enum rj_exit rj_secret_get(const struct rj_secret_source *source, const char **secret)
{
    *secret = getenv(source->variable);
    enum rj_exit status = source->file != NULL                  ? load(source->file, secret)
                          : *secret == NULL || **secret == '\0' ? ask(source, secret)
                                                                : RJ_EXIT_OK;
    if (status == RJ_EXIT_OK && (*secret == NULL || **secret == '\0')) {
        return rj_cli_fail(RJ_EXIT_USAGE, "the secret of \"%s\" is empty", source->account);
    }
    return status;
}

enum rj_exit rj_secret_load_credentials(const char *path, const char **account, const char **secret)
{
    char text[MAX_CREDENTIALS_BYTES];
    FILE *file = fopen(path, "re");
    size_t len = file != NULL ? fread(text, 1, sizeof text, file) : 0;
    struct rj_slice name = {0};
    struct rj_slice key = {0};
    const char *problem = file == NULL || ferror(file) ? strerror(errno)
                          : len == sizeof text
                              ? "it is too large"
                              : rj_credentials_parse(rj_slice_of(text, len), &name, &key);
    if (file != NULL) {
        (void)fclose(file);
    }
    *account = rj_scratch_text(name);
    *secret = rj_scratch_text(key);
    explicit_bzero(text, sizeof text);
    return problem == NULL ? RJ_EXIT_OK
                           : rj_cli_fail(RJ_EXIT_FAILED, "cannot use the credentials in \"%s\": %s",
                                         path, problem);
}
