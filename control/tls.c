#include "control/tls.h"

enum rj_err rj_tls_load(const struct rj_config *config, struct rj_tls_identity **out)
{
    struct rj_tls_files files = {
        .certificate = config->tls_certificate,
        .key = config->tls_key[0] != '\0' ? config->tls_key : config->tls_certificate,
        .client_authority =
            config->tls_client_authority[0] != '\0' ? config->tls_client_authority : NULL,
    };
    *out = NULL;
    return files.certificate[0] != '\0' ? rj_tls_identity_create(&files, out) : RJ_OK;
}

static enum rj_err prepare(void *context, const struct rj_config *config,
                           const struct rj_plan *plan)
{
    (void)plan;
    struct rj_tls_renewal *renewal = context;
    return rj_tls_load(config, &renewal->next);
}

static void apply(void *context, const struct rj_config *config, const struct rj_plan *plan)
{
    (void)config;
    (void)plan;
    struct rj_tls_renewal *renewal = context;
    rj_tls_identity_replace(renewal->current, renewal->next);
    rj_report(RJ_INFO, "new TLS connections use the files as they are now");
}

static void discard(void *context)
{
    struct rj_tls_renewal *renewal = context;
    rj_tls_identity_destroy(renewal->next);
}

struct rj_reloader rj_tls_reloader(struct rj_tls_renewal *renewal)
{
    return (struct rj_reloader){prepare, apply, discard, renewal};
}
