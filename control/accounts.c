#include "control/accounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/private_file.h"

#define ADMIN_FILE "admin.yml"

/* Sets `keys` too, unless it is NULL. */
static enum rj_err load(const struct rj_origin *origin, const char *path,
                        struct rj_credentials *credentials, struct rj_account_keys *keys)
{
    struct rj_private_file file;
    struct rj_slice name = {0};
    struct rj_slice secret = {0};
    const char *problem = rj_private_file_read(&file, path);
    if (problem == NULL) {
        problem = rj_credentials_parse(rj_slice_of(file.text, file.len), &name, &secret);
    }
    if (problem == NULL) {
        problem = rj_credentials_init(credentials, name, secret);
    }
    if (problem == NULL && keys != NULL && rj_account_keys_derive(secret, keys) != RJ_OK) {
        problem = "OpenSSL cannot derive its keys";
    }
    rj_private_file_fini(&file);
    if (problem != NULL) {
        rj_origin_report(origin, RJ_ERROR, "cannot use %s: %s", path, problem);
    }
    return problem == NULL ? RJ_OK : RJ_ERR_INVALID;
}

static bool write_admin(int file)
{
    uint64_t random[2];
    /* The secret starts with a letter, so that YAML cannot take it for a number. */
    bool written = RAND_priv_bytes((uint8_t *)random, sizeof random) == 1 &&
                   dprintf(file, "accessKey: admin\nsecretKey: rj%016" PRIx64 "%016" PRIx64 "\n",
                           random[0], random[1]) > 0 &&
                   fsync(file) == 0;
    OPENSSL_cleanse(random, sizeof random);
    return written;
}

/* It gets its name only once it is whole. Should a crash lose it, the next start makes another. */
static enum rj_err create_admin(const char *path)
{
    char draft[PATH_MAX + sizeof "/" ADMIN_FILE ".new"];
    (void)snprintf(draft, sizeof draft, "%s.new", path);
    (void)unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool created = file >= 0 && write_admin(file) && rename(draft, path) == 0;
    if (created) {
        rj_report(RJ_INFO, "wrote the name and secret of the first administrator to %s", path);
    } else {
        rj_report(RJ_ERROR, "cannot write %s: %s", path, strerrordesc_np(errno));
    }
    if (file >= 0) {
        (void)close(file);
    }
    return created ? RJ_OK : RJ_ERR_IO;
}

enum rj_err rj_accounts_load(const struct rj_config *config, struct rj_access_settings *out)
{
    *out = (struct rj_access_settings){.required = rj_config_requires_accounts(config)};
    if (!out->required) {
        return RJ_OK;
    }
    char own[PATH_MAX + sizeof "/" ADMIN_FILE];
    const char *path = config->auth_admin_file;
    if (path[0] == '\0') {
        (void)snprintf(own, sizeof own, "%s/" ADMIN_FILE, config->store_dir);
        path = own;
        if (access(path, F_OK) != 0 && errno == ENOENT && create_admin(path) != RJ_OK) {
            return RJ_ERR_IO;
        }
    }
    struct rj_credentials admin = {0};
    enum rj_err err = load(&config->at.auth_admin_file, path, &admin, &out->admin_keys);
    memcpy(out->admin_name, admin.name, sizeof out->admin_name);
    OPENSSL_cleanse(&admin, sizeof admin);
    return err;
}

enum rj_err rj_accounts_load_registration(const struct rj_config *config,
                                          struct rj_credentials *out)
{
    *out = (struct rj_credentials){0};
    return config->auth_registration_file[0] != '\0'
               ? load(&config->at.auth_registration_file, config->auth_registration_file, out, NULL)
               : RJ_OK;
}

enum rj_err rj_accounts_check(const struct rj_config *config)
{
    struct rj_credentials credentials;
    enum rj_err err = rj_accounts_load_registration(config, &credentials);
    if (err == RJ_OK && rj_config_requires_accounts(config) && config->auth_admin_file[0] != '\0') {
        err = load(&config->at.auth_admin_file, config->auth_admin_file, &credentials, NULL);
    }
    OPENSSL_cleanse(&credentials, sizeof credentials);
    return err;
}

static enum rj_err prepare(void *context, const struct rj_config *config,
                           const struct rj_plan *plan)
{
    (void)plan;
    struct rj_admin_renewal *renewal = context;
    return rj_accounts_load(config, &renewal->next);
}

static void apply(void *context, const struct rj_config *config, const struct rj_plan *plan)
{
    (void)config;
    (void)plan;
    struct rj_admin_renewal *renewal = context;
    enum rj_err err = rj_access_set_admin(renewal->access, &renewal->next);
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "the administrator keeps the old secret: %s", rj_err_text(err));
    }
}

struct rj_reloader rj_accounts_reloader(struct rj_admin_renewal *renewal)
{
    return (struct rj_reloader){.prepare = prepare, .apply = apply, .context = renewal};
}
