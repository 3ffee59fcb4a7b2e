/* Decides what the HTTP port offers. */
#include "control/plan/plan.h"

static bool is_on(unsigned choice, bool usual)
{
    return choice == RJ_SWITCH_AUTO ? usual : choice == RJ_SWITCH_ON;
}

enum rj_err rj_plan_http(const struct rj_config *config, struct rj_plan *plan)
{
    bool local = rj_address_is_loopback(&config->http_bind);
    bool certified = config->tls_certificate[0] != '\0';
    bool accounts = rj_config_requires_accounts(config);
    plan->telemetry = config->metrics_telemetry;
    plan->https = is_on(config->http_tls, certified && !local);
    /* A port that was opened for a scraper must not give away messages, and nor must one that asks
     * for no certificate where the others do. */
    plan->console =
        is_on(config->http_console, (local || accounts) && config->tls_client_authority[0] == '\0');
    if (plan->https && !certified) {
        rj_origin_report(&config->at.http_tls, RJ_ERROR, "needs tls.certificate");
        return RJ_ERR_INVALID;
    }
    if (plan->http.port != 0 && accounts && !local && !plan->https) {
        rj_origin_report(&config->at.http_bind, RJ_WARNING,
                         "passwords reach this port in clear; set tls.certificate for HTTPS");
    }
    return RJ_OK;
}
