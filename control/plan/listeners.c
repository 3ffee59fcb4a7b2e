/* Decides where to listen, and which broker address each listener's clients are told. */
#include <stdio.h>

#include "control/plan/plan.h"

#define VIP_PORT_DISTANCE 2
#define ANY_CPU UINT64_MAX

/* One listener as the configuration gives it. */
struct wish {
    const char *name;
    enum rj_service service;
    struct rj_address bind;
    struct rj_address advertise;
    const struct rj_list *cpus; /* NULL or empty for all. */
    const unsigned *tls;        /* NULL for `tls.mode`. */
    uint32_t max_connections;
    uint32_t max_connections_per_s;
    const struct rj_origin *tls_at;
    const struct rj_origin *bind_at;
    const struct rj_origin *port_at;
    const struct rj_origin *cpus_at;
};

struct wishes {
    struct rj_address usual_ip; /* For those that name none. */
    const struct rj_origin *usual_ip_at;
    unsigned count;
    struct wish items[RJ_MAX_LISTENERS + 1]; /* HTTP's comes last. */
};

static struct rj_address with_port(struct rj_address address, uint64_t port)
{
    address.port = (uint16_t)port;
    return address;
}

static bool same_ip(const struct rj_address *a, const struct rj_address *b)
{
    return a->ip_bytes == b->ip_bytes && memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

/* Whether a listener on `outer` takes the connections made to `inner`. */
static bool covers(const struct rj_address *outer, const struct rj_address *inner)
{
    return same_ip(outer, inner) ||
           (rj_address_is_wildcard(outer) && outer->ip_bytes >= inner->ip_bytes);
}

static void add_builtin(const struct rj_config *config, struct wishes *wishes)
{
    struct wish wish = {.advertise = config->net_advertise, .bind_at = wishes->usual_ip_at};
    if (config->nameserver_port != 0) {
        wish.name = "nameserver";
        wish.service = RJ_SERVICE_NAMESERVER;
        wish.bind = with_port(wishes->usual_ip, config->nameserver_port);
        wish.port_at = &config->at.nameserver_port;
        wishes->items[wishes->count++] = wish;
    }
    if (config->remoting_port != 0) {
        wish.name = "remoting";
        wish.service = RJ_SERVICE_BROKER;
        wish.bind = with_port(wishes->usual_ip, config->remoting_port);
        wish.port_at = &config->at.remoting_port;
        if (wish.advertise.port == 0) {
            wish.advertise.port = wish.bind.port;
        }
        wishes->items[wishes->count++] = wish;
        wish.name = "vip";
        wish.bind.port -= VIP_PORT_DISTANCE;
        wishes->items[wishes->count++] = wish;
    }
    if (config->kafka_port != 0) {
        wish.name = "kafka";
        wish.service = RJ_SERVICE_KAFKA;
        wish.bind = with_port(wishes->usual_ip, config->kafka_port);
        wish.port_at = &config->at.kafka_port;
        wish.advertise = config->kafka_advertise.ip_bytes != 0
                             ? config->kafka_advertise
                             : with_port(config->net_advertise, 0);
        if (wish.advertise.port == 0) {
            wish.advertise.port = wish.bind.port;
        }
        wishes->items[wishes->count++] = wish;
    }
}

static void add_plain(struct wishes *wishes, const char *name, enum rj_service service,
                      uint64_t port, const struct rj_origin *port_at)
{
    if (port != 0) {
        wishes->items[wishes->count++] = (struct wish){
            .name = name,
            .service = service,
            .bind = with_port(wishes->usual_ip, port),
            .bind_at = wishes->usual_ip_at,
            .port_at = port_at,
        };
    }
}

static enum rj_err add_named(const struct rj_listener_config *listener, struct wishes *wishes)
{
    if (listener->at.port.source == NULL) {
        rj_origin_report(&listener->at.port, RJ_ERROR, "is required");
        return RJ_ERR_INVALID;
    }
    if (listener->port == 0) {
        return RJ_OK;
    }
    if (listener->service == RJ_SERVICE_WEBSOCKET && listener->max_connections != 0) {
        rj_origin_report(&listener->at.max_connections, RJ_ERROR, "cannot be set for `websocket`");
        return RJ_ERR_INVALID;
    }
    bool own_ip = listener->bind.ip_bytes != 0;
    struct wish *wish = &wishes->items[wishes->count++];
    *wish = (struct wish){
        .name = listener->name,
        .service = listener->service,
        .bind = with_port(own_ip ? listener->bind : wishes->usual_ip, listener->port),
        .advertise = listener->advertise,
        .cpus = &listener->cores,
        .tls = listener->tls != RJ_TLS_AUTO ? &listener->tls : NULL,
        .max_connections = (uint32_t)listener->max_connections,
        .max_connections_per_s = (uint32_t)listener->max_connection_rate,
        .tls_at = &listener->at.tls,
        .bind_at = own_ip ? &listener->at.bind : wishes->usual_ip_at,
        .port_at = &listener->at.port,
        .cpus_at = &listener->at.cores,
    };
    if (wish->service != RJ_SERVICE_NAMESERVER && wish->advertise.port == 0) {
        wish->advertise.port = wish->bind.port;
    }
    return RJ_OK;
}

/* The broker listener that a name server's clients can most likely reach, or NULL. */
static const struct wish *nearest_broker(const struct wishes *wishes, const struct wish *nameserver)
{
    const struct wish *nearest = NULL;
    unsigned best_score = 0;
    for (const struct wish *wish = wishes->items; wish < wishes->items + wishes->count; wish++) {
        unsigned score =
            1U + covers(&wish->bind, &nameserver->bind) + same_ip(&wish->bind, &nameserver->bind);
        if (wish->advertise.ip_bytes != 0 && same_ip(&wish->advertise, &nameserver->advertise)) {
            score += 3;
        }
        if (wish->service == RJ_SERVICE_BROKER && score > best_score) {
            nearest = wish;
            best_score = score;
        }
    }
    return nearest;
}

static struct rj_address route_for(const struct wish *nameserver, const struct wish *broker)
{
    struct rj_address route = nameserver->advertise;
    if (route.ip_bytes == 0) {
        route = broker->advertise;
    }
    if (route.ip_bytes == 0 && !covers(&broker->bind, &nameserver->bind) &&
        !rj_address_is_wildcard(&broker->bind)) {
        route = with_port(broker->bind, 0);
    }
    return route.port != 0 ? route : with_port(route, broker->advertise.port);
}

/* The cores with an I/O role come first, so a role's number is its core's. */
static uint64_t io_roles_on(const struct rj_plan *plan, uint64_t cpu)
{
    uint64_t mask = 0;
    for (unsigned core = 0; core < RJ_MAX_CORES; core++) {
        bool there = cpu == ANY_CPU || cpu == plan->core_cpus[core];
        mask |= (uint64_t)(there && plan->dataplane.cores[core].io) << core;
    }
    return mask;
}

static enum rj_err choose_io_roles(const struct wish *wish, const struct rj_plan *plan,
                                   uint64_t *mask)
{
    unsigned count = wish->cpus != NULL ? wish->cpus->count : 0;
    *mask = count == 0 ? io_roles_on(plan, ANY_CPU) : 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t roles = io_roles_on(plan, wish->cpus->items[i]);
        if (roles == 0) {
            rj_origin_report(wish->cpus_at, RJ_ERROR, "CPU %u has no I/O role; see cores.io",
                             (unsigned)wish->cpus->items[i]);
            return RJ_ERR_INVALID;
        }
        *mask |= roles;
    }
    return RJ_OK;
}

static enum rj_err choose_tls(const struct rj_config *config, const struct wish *wish,
                              enum rj_tls_mode *out)
{
    bool certified = config->tls_certificate[0] != '\0';
    unsigned mode = wish->tls != NULL ? *wish->tls : config->tls_mode;
    const struct rj_origin *needy = NULL;
    if (config->tls_key[0] != '\0') {
        needy = &config->at.tls_key;
    } else if (config->tls_client_authority[0] != '\0') {
        needy = &config->at.tls_client_authority;
    } else if (mode == RJ_TLS_OPTIONAL || mode == RJ_TLS_REQUIRED) {
        needy = wish->tls != NULL ? wish->tls_at : &config->at.tls_mode;
    }
    if (needy != NULL && !certified) {
        rj_origin_report(needy, RJ_ERROR, "needs tls.certificate");
        return RJ_ERR_INVALID;
    }
    enum rj_tls_mode usual = certified ? RJ_TLS_REQUIRED : RJ_TLS_OFF;
    *out = mode == RJ_TLS_AUTO ? usual : (enum rj_tls_mode)mode;
    if (config->tls_client_authority[0] != '\0' && *out != RJ_TLS_REQUIRED) {
        rj_origin_report(&config->at.tls_client_authority, RJ_WARNING,
                         "the listener \"%s\" also takes plain clients, who show no certificate",
                         wish->name);
    }
    return RJ_OK;
}

static enum rj_err check_exposure(const struct rj_config *config, const struct wish *wish)
{
    if (config->auth_mode == RJ_AUTH_NONE || rj_config_requires_accounts(config) ||
        rj_address_is_loopback(&wish->bind)) {
        return RJ_OK;
    }
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_origin_report(wish->bind_at, RJ_ERROR,
                     "%s is beyond loopback, and there are no accounts; set auth.mode = required, "
                     "or auth.mode = none to serve whoever can reach it",
                     rj_address_format_ip(&wish->bind, text));
    return RJ_ERR_INVALID;
}

bool rj_plan_binds_clash(const struct rj_address *a, const struct rj_address *b)
{
    return a->port == b->port && (covers(a, b) || covers(b, a));
}

static enum rj_err check_clash(const struct wish *a, const struct wish *b)
{
    if (!rj_plan_binds_clash(&a->bind, &b->bind)) {
        return RJ_OK;
    }
    rj_origin_report(b->port_at->source != NULL ? b->port_at : a->port_at, RJ_ERROR,
                     "the listeners \"%s\" and \"%s\" both need port %u", a->name, b->name,
                     a->bind.port);
    return RJ_ERR_INVALID;
}

static enum rj_err check_wishes(const struct rj_config *config, const struct wishes *wishes)
{
    for (const struct wish *wish = wishes->items; wish < wishes->items + wishes->count; wish++) {
        if (check_exposure(config, wish) != RJ_OK) {
            return RJ_ERR_INVALID;
        }
        for (const struct wish *earlier = wishes->items; earlier < wish; earlier++) {
            if (check_clash(earlier, wish) != RJ_OK) {
                return RJ_ERR_INVALID;
            }
        }
    }
    return RJ_OK;
}

enum rj_err rj_plan_listeners(const struct rj_config *config, struct rj_plan *plan)
{
    const struct rj_port_settings *port = &plan->dataplane.port;
    bool dpdk = rj_dataplane_uses_dpdk(&plan->dataplane);
    struct wishes wishes = {.usual_ip = dpdk ? port->address : config->net_bind,
                            .usual_ip_at = dpdk ? &config->at.dpdk_address : &config->at.net_bind};
    add_builtin(config, &wishes);
    add_plain(&wishes, "stomp", RJ_SERVICE_STOMP, config->stomp_port, &config->at.stomp_port);
    add_plain(&wishes, "websocket", RJ_SERVICE_WEBSOCKET, config->websocket_port,
              &config->at.websocket_port);
    for (unsigned i = 0; i < config->listener_count; i++) {
        if (add_named(&config->listeners[i], &wishes) != RJ_OK) {
            return RJ_ERR_INVALID;
        }
    }
    if (nearest_broker(&wishes, &wishes.items[0]) == NULL) {
        rj_origin_report(&config->at.remoting_port, RJ_ERROR,
                         "is off, and no [listener.NAME] section serves the broker");
        return RJ_ERR_INVALID;
    }
    plan->dataplane.listener_count = wishes.count;
    for (unsigned i = 0; i < wishes.count; i++) {
        const struct wish *wish = &wishes.items[i];
        struct rj_listener_settings *listener = &plan->dataplane.listeners[i];
        (void)snprintf(listener->name, sizeof listener->name, "%s", wish->name);
        listener->service = wish->service;
        listener->bind = wish->bind;
        listener->max_connections = wish->max_connections;
        listener->max_connections_per_s = wish->max_connections_per_s;
        listener->broker = wish->service != RJ_SERVICE_NAMESERVER
                               ? wish->advertise
                               : route_for(wish, nearest_broker(&wishes, wish));
        listener->dpdk = dpdk && same_ip(&wish->bind, &port->address);
        if (listener->dpdk && wish->cpus != NULL && wish->cpus->count > 0) {
            rj_origin_report(
                wish->cpus_at, RJ_ERROR,
                "must be `all` on the DPDK port, which spreads connections over every I/O role");
            return RJ_ERR_INVALID;
        }
        if (choose_io_roles(wish, plan, &listener->io_mask) != RJ_OK ||
            choose_tls(config, wish, &listener->tls) != RJ_OK) {
            return RJ_ERR_INVALID;
        }
    }
    plan->http = with_port(config->http_bind, config->http_port);
    if (plan->http.port != 0) {
        wishes.items[wishes.count++] = (struct wish){.name = "http",
                                                     .bind = plan->http,
                                                     .bind_at = &config->at.http_bind,
                                                     .port_at = &config->at.http_port};
    }
    return check_wishes(config, &wishes);
}
