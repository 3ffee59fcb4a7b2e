/* Decides how this broker appears in its replica group, and refuses what is unsafe in one. */
#include <stdio.h>

#include "control/config/text.h"
#include "control/plan/plan.h"

static enum rj_err refuse(const struct rj_origin *origin, const char *problem)
{
    rj_origin_report(origin, RJ_ERROR, "%s", problem);
    return RJ_ERR_INVALID;
}

/* With these a member would run alone, and take sends that its group never sees. */
static enum rj_err check_unused(const struct rj_config *config)
{
    const struct rj_origin *needy = NULL;
    if (config->cluster_min_in_sync > 1) {
        needy = &config->at.cluster_min_in_sync;
    } else if (config->cluster_force_epoch != RJ_NEVER) {
        needy = &config->at.cluster_force_epoch;
    }
    return needy != NULL ? refuse(needy, "needs cluster.etcd") : RJ_OK;
}

static enum rj_err check_fit_for_group(const struct rj_config *config)
{
    if (config->store_sync != RJ_SYNC_ALWAYS) {
        return refuse(&config->at.store_sync,
                      "a replica group acknowledges only what is on its members' disks; set it to "
                      "`always`");
    }
    if (rj_config_requires_accounts(config) && config->auth_admin_file[0] == '\0') {
        return refuse(&config->at.auth_mode,
                      "each member of a replica group would make up an administrator of its own; "
                      "set auth.admin_file to a file that is the same on all");
    }
    if (config->cluster_lease % RJ_NS_PER_S != 0) {
        return refuse(&config->at.cluster_lease, "must be whole seconds, as etcd's leases are");
    }
    return RJ_OK;
}

static enum rj_err plan_etcd(const struct rj_config *config, struct rj_endpoints *etcd)
{
    bool certified = config->cluster_etcd_certificate[0] != '\0';
    bool secure = certified || config->cluster_etcd_authority[0] != '\0';
    bool has_user = config->cluster_etcd_user[0] != '\0';
    if (config->cluster_etcd_key[0] != '\0' && !certified) {
        return refuse(&config->at.cluster_etcd_key, "needs cluster.etcd_certificate");
    }
    if (has_user != (config->cluster_etcd_password_file[0] != '\0')) {
        return has_user ? refuse(&config->at.cluster_etcd_user, "needs cluster.etcd_password_file")
                        : refuse(&config->at.cluster_etcd_password_file, "needs cluster.etcd_user");
    }
    *etcd = config->cluster_etcd;
    for (struct rj_endpoint *each = etcd->items; each < etcd->items + etcd->count; each++) {
        if (secure && each->scheme == RJ_SCHEME_HTTP) {
            return refuse(&config->at.cluster_etcd,
                          "an http:// address would not use cluster.etcd_authority or "
                          "cluster.etcd_certificate; write https://");
        }
        if (each->scheme == RJ_SCHEME_NONE) {
            each->scheme = secure ? RJ_SCHEME_HTTPS : RJ_SCHEME_HTTP;
        }
    }
    return RJ_OK;
}

/* The plan of the listeners has made sure that there is one. */
static const struct rj_listener_settings *first_broker(const struct rj_plan *plan)
{
    const struct rj_listener_settings *listener = plan->dataplane.listeners;
    while (listener->service != RJ_SERVICE_BROKER) {
        listener++;
    }
    return listener;
}

/* The address of a wildcard listener may be the outside of a port mapping, so the links listen as
 * widely as it does. */
static struct rj_address choose_bind(const struct rj_config *config,
                                     const struct rj_listener_settings *broker,
                                     const struct rj_address *link)
{
    if (rj_address_is_wildcard(&broker->bind)) {
        bool fits = broker->bind.ip_bytes >= link->ip_bytes && !rj_address_is_loopback(link);
        return fits ? broker->bind : *link;
    }
    return config->cluster_address.ip_bytes != 0 ? *link : broker->bind;
}

static enum rj_err plan_link(const struct rj_config *config, struct rj_plan *plan)
{
    const struct rj_listener_settings *broker = first_broker(plan);
    struct rj_address link = config->cluster_address;
    if (link.ip_bytes == 0 && broker->dpdk) {
        return refuse(&config->at.cluster_etcd,
                      "the links between members go through the kernel, not the DPDK port; set "
                      "cluster.address to an IP of this host that the others can reach");
    }
    if (link.ip_bytes == 0) {
        link = rj_listener_address(broker);
        link.port = 0;
    }
    if (rj_address_is_wildcard(&link)) {
        return refuse(&config->at.cluster_etcd,
                      "the broker listens on every address, so the other members would not know "
                      "which to use; set net.advertise or cluster.address");
    }
    uint64_t port = config->cluster_port != 0 ? config->cluster_port : broker->bind.port + 1U;
    if (port > UINT16_MAX) {
        return refuse(&config->at.cluster_port, "must be set, as no port is above the broker's");
    }
    struct rj_replica_settings *replicas = &plan->replicas;
    replicas->bind = choose_bind(config, broker, &link);
    replicas->bind.port = (uint16_t)port;
    replicas->self.link = link;
    replicas->self.link.port = link.port != 0 ? link.port : (uint16_t)port;
    bool local = rj_address_is_loopback(&replicas->bind) && rj_address_is_loopback(&link);
    if (!local && config->cluster_secret_file[0] == '\0') {
        return refuse(&config->at.cluster_etcd,
                      "the links between members go beyond loopback, where whoever can read etcd "
                      "could join them; set cluster.secret_file to a private file that is the same "
                      "on every member, such as the output of `openssl rand -hex 32`");
    }
    return RJ_OK;
}

static enum rj_err check_port(const struct rj_config *config, const struct rj_plan *plan)
{
    const struct rj_address *bind = &plan->replicas.bind;
    const char *rival = rj_plan_binds_clash(bind, &plan->http) ? "http" : NULL;
    for (unsigned i = 0; i < plan->dataplane.listener_count; i++) {
        if (rj_plan_binds_clash(bind, &plan->dataplane.listeners[i].bind)) {
            rival = plan->dataplane.listeners[i].name;
        }
    }
    if (rival != NULL) {
        rj_origin_report(&config->at.cluster_port, RJ_ERROR,
                         "the links between members and the listener \"%s\" both need port %u",
                         rival, bind->port);
    }
    return rival != NULL ? RJ_ERR_INVALID : RJ_OK;
}

static bool is_on_this_host(const struct rj_endpoint *endpoint)
{
    struct rj_slice host = rj_slice_of_text(endpoint->host);
    struct rj_address address;
    return rj_address_parse(host, &address) == RJ_OK ? rj_address_is_loopback(&address)
                                                     : rj_text_is(host, "localhost");
}

static void warn_of_distant_etcd(const struct rj_config *config,
                                 const struct rj_replica_settings *replicas)
{
    bool distant = false;
    bool overheard = false;
    for (unsigned i = 0; i < replicas->etcd.count; i++) {
        const struct rj_endpoint *etcd = &replicas->etcd.items[i];
        distant |= !is_on_this_host(etcd);
        overheard |= !is_on_this_host(etcd) && etcd->scheme == RJ_SCHEME_HTTP;
    }
    if (distant && rj_address_is_loopback(&replicas->self.link)) {
        rj_origin_report(&config->at.cluster_etcd, RJ_WARNING,
                         "this member is on loopback, so none on another machine can reach it; for "
                         "that, set net.bind");
    }
    if (overheard && config->cluster_etcd_user[0] != '\0') {
        rj_origin_report(&config->at.cluster_etcd_user, RJ_WARNING,
                         "its password reaches etcd in clear; write https:// in cluster.etcd");
    }
}

static enum rj_err plan_name(const struct rj_config *config, struct rj_plan *plan)
{
    struct rj_whereabouts *self = &plan->replicas.self;
    struct rj_slice name = rj_slice_of_text(config->cluster_member);
    if (name.len == 0) {
        _Static_assert(sizeof self->name >= RJ_ADDRESS_TEXT_BYTES, "an address fits");
        char text[RJ_ADDRESS_TEXT_BYTES];
        struct rj_address address = self->link;
        address.port = first_broker(plan)->broker.port;
        (void)snprintf(self->name, sizeof self->name, "%s", rj_address_format(&address, text));
        return RJ_OK;
    }
    if (name.len >= sizeof self->name || !rj_text_is_name(name, RJ_REPLICA_NAME_PUNCTUATION)) {
        rj_origin_report(&config->at.cluster_member, RJ_ERROR,
                         "must be up to %zu letters, digits and characters of `%s`",
                         sizeof self->name - 1, RJ_REPLICA_NAME_PUNCTUATION);
        return RJ_ERR_INVALID;
    }
    (void)rj_slice_copy((uint8_t *)self->name, name);
    return RJ_OK;
}

static void plan_doors(const struct rj_dataplane_settings *dataplane, struct rj_whereabouts *self)
{
    self->door_count = dataplane->listener_count;
    for (unsigned i = 0; i < self->door_count; i++) {
        const struct rj_listener_settings *listener = &dataplane->listeners[i];
        struct rj_door *door = &self->doors[i];
        memcpy(door->listener, listener->name, strlen(listener->name));
        door->service = (uint16_t)listener->service;
        door->broker = rj_listener_address(listener);
        if (rj_address_is_wildcard(&door->broker)) {
            door->broker = self->link;
        }
        door->broker.port =
            listener->broker.port != 0 ? listener->broker.port : listener->bind.port;
    }
}

enum rj_err rj_plan_replicas(const struct rj_config *config, struct rj_plan *plan)
{
    struct rj_replica_settings *replicas = &plan->replicas;
    replicas->on = config->cluster_etcd.count > 0;
    replicas->min_in_sync = (unsigned)config->cluster_min_in_sync;
    replicas->patience_ns = config->cluster_patience;
    replicas->lease_ns = config->cluster_lease;
    replicas->force_epoch = config->cluster_force_epoch;
    if (!replicas->on) {
        return check_unused(config);
    }
    bool valid = check_fit_for_group(config) == RJ_OK &&
                 plan_etcd(config, &replicas->etcd) == RJ_OK && plan_link(config, plan) == RJ_OK &&
                 check_port(config, plan) == RJ_OK && plan_name(config, plan) == RJ_OK;
    if (valid) {
        plan_doors(&plan->dataplane, &replicas->self);
        warn_of_distant_etcd(config, replicas);
    }
    return valid ? RJ_OK : RJ_ERR_INVALID;
}
