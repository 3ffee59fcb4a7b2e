/* Describes a plan to the operator. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "control/plan/plan.h"
#include "store/os/cpus.h"

static void put_label(struct rj_builder *out, const char *label)
{
    rj_builder_printf(out, "  %-11s ", label);
}

static void put_path(struct rj_builder *out, const char *path)
{
    for (const uint8_t *at = (const uint8_t *)path; *at != '\0'; at++) {
        rj_builder_u8(out, iscntrl(*at) ? '?' : *at);
    }
}

static void put_store(const struct rj_config *config, const struct rj_plan *plan,
                      struct rj_builder *out)
{
    put_label(out, "store");
    put_path(out, config->store_dir);
    if (plan->store.sync == RJ_SYNC_ALWAYS) {
        rj_builder_printf(out, ", sync always (acknowledged once on disk)\n");
    } else {
        rj_builder_printf(out, ", sync interval (a crash can lose the last %" PRIu64 "ms)\n",
                          plan->store.sync_interval_ms);
    }
    put_label(out, "memory");
    rj_value_put_size(out, plan->budget_bytes);
    rj_builder_printf(out, ", of which log buffer ");
    rj_value_put_size(out, plan->store.buffer_bytes);
    rj_builder_printf(out, " and cache ");
    rj_value_put_size(out, plan->store.cache_bytes * plan->store.shard_count);
    rj_builder_u8(out, '\n');
}

static void put_threads(const struct rj_plan *plan, struct rj_builder *out)
{
    for (unsigned core = 0; core < plan->dataplane.core_count; core++) {
        struct rj_core_roles roles = plan->dataplane.cores[core];
        char name[32];
        (void)snprintf(name, sizeof name, RJ_CORE_THREAD_NAME, core);
        put_label(out, name);
        rj_builder_printf(out, "CPU %u:%s%s%s\n", plan->core_cpus[core], roles.io ? " io" : "",
                          roles.dispatch ? " dispatch" : "", roles.write ? " writer" : "");
    }
    put_label(out, "control");
    rj_builder_printf(out, "CPU ");
    rj_cpus_put(out, &plan->control_cpus);
    rj_builder_printf(out, ": rj-janitor, rj-indexer, %u rj-slow%s\n", plan->dataplane.slow_workers,
                      plan->http.port != 0 ? ", HTTP" : "");
}

static void put_listeners(const struct rj_plan *plan, struct rj_builder *out)
{
    static const char *const tls[] = {
        [RJ_TLS_OFF] = "", [RJ_TLS_OPTIONAL] = ", TLS or plain", [RJ_TLS_REQUIRED] = ", TLS"};
    char text[RJ_ADDRESS_TEXT_BYTES];
    for (unsigned i = 0; i < plan->dataplane.listener_count; i++) {
        const struct rj_listener_settings *listener = &plan->dataplane.listeners[i];
        put_label(out, listener->name);
        rj_builder_printf(out, "%s%s%s", rj_address_format(&listener->bind, text),
                          listener->dpdk ? " on DPDK" : "", tls[listener->tls]);
        if (listener->service >= RJ_SERVICE_STOMP) {
            rj_builder_u8(out, '\n');
        } else if (listener->broker.ip_bytes != 0) {
            rj_builder_printf(out, ", advertises %s\n", rj_address_format(&listener->broker, text));
        } else {
            rj_builder_printf(out, ", advertises port %u of the address reached\n",
                              listener->broker.port);
        }
    }
    if (plan->http.port != 0) {
        put_label(out, "metrics");
        rj_builder_printf(out, "http%s://%s/metrics\n", plan->https ? "s" : "",
                          rj_address_format(&plan->http, text));
    }
    if (plan->http.port != 0 && plan->console) {
        put_label(out, "console");
        rj_builder_printf(out, "http%s://%s/\n", plan->https ? "s" : "", text);
    }
    put_label(out, "connections");
    rj_builder_printf(out, "at most %u\n", plan->dataplane.admission.max_connections);
}

static void put_replicas(const struct rj_replica_settings *replicas, struct rj_builder *out)
{
    char text[RJ_ENDPOINT_TEXT_BYTES];
    put_label(out, "replica");
    rj_builder_printf(out, "member %s, links at %s, etcd at", replicas->self.name,
                      rj_address_format(&replicas->self.link, text));
    for (unsigned i = 0; i < replicas->etcd.count; i++) {
        const struct rj_endpoint *etcd = &replicas->etcd.items[i];
        rj_builder_printf(out, " %s%s", rj_scheme_prefix(etcd->scheme),
                          rj_endpoint_format(etcd, text));
    }
    rj_builder_u8(out, '\n');
}

void rj_plan_put_summary(const struct rj_config *config, const struct rj_plan *plan,
                         struct rj_builder *out)
{
    rj_builder_printf(out, "Ramjet " RJ_VERSION ", %s of %s\n", config->broker_name,
                      config->broker_cluster);
    put_label(out, "config");
    put_path(out, config->file != NULL ? config->file : "no file");
    rj_builder_u8(out, '\n');
    put_store(config, plan, out);
    put_threads(plan, out);
    put_listeners(plan, out);
    if (plan->replicas.on) {
        put_replicas(&plan->replicas, out);
    }
    put_label(out, "accounts");
    rj_builder_printf(out, "%s\n",
                      rj_config_requires_accounts(config) ? "required" : "not required");
    for (unsigned i = 0; i < config->broker_nameservers.count; i++) {
        char text[RJ_ENDPOINT_TEXT_BYTES];
        put_label(out, "registers");
        rj_builder_printf(out, "with %s\n",
                          rj_endpoint_format(&config->broker_nameservers.items[i], text));
    }
}
