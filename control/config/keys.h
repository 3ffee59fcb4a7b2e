/* The one list of configuration keys. It yields the fields of struct rj_config, their defaults and
 * ranges, their names in RocketMQ's broker.conf, what changes live, and the reference pages. */
#pragma once
#include "dataplane/settings.h"
#include "store/settings.h"

#define RJ_DAY_NS (86400 * RJ_NS_PER_S)
#define RJ_TIB (1024 * RJ_GIB)
#define RJ_MAX_SLOW_WORKERS 64

enum rj_auth_mode {
    RJ_AUTH_AUTO,
    RJ_AUTH_NONE,
    RJ_AUTH_REQUIRED
};

enum rj_transport_kind {
    RJ_TRANSPORT_URING,
    RJ_TRANSPORT_DPDK
};

enum rj_switch {
    RJ_SWITCH_AUTO,
    RJ_SWITCH_OFF,
    RJ_SWITCH_ON
};

#define RJ_SWITCH_CHOICES \
    RJ_CHOICES([RJ_SWITCH_AUTO] = "auto", [RJ_SWITCH_OFF] = "off", [RJ_SWITCH_ON] = "on")

/* A key that takes an rj_tls_mode may leave the choice to another. */
#define RJ_TLS_AUTO (RJ_TLS_REQUIRED + 1)
#define RJ_TLS_CHOICES                                               \
    RJ_CHOICES([RJ_TLS_OFF] = "off", [RJ_TLS_OPTIONAL] = "optional", \
               [RJ_TLS_REQUIRED] = "required", [RJ_TLS_AUTO] = "auto")

#define RJ_CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* Section, name, type (see value.h), default, help, and then fields of struct rj_value_rules. */
// clang-format off
#define RJ_KEYS(X)                                                                                 \
    X(store, dir, PATH, "data",                                                                    \
      "The directory that holds all data. It is created if need be. A relative path starts at "    \
      "the working directory.",                                                                    \
      .apache = "storePathRootDir")                                                                \
    X(store, sync, CHOICE, "always",                                                               \
      "With `always`, a send is acknowledged once it is on disk. With `interval` it is "           \
      "acknowledged from memory, so a crash can lose the last `store.sync_interval` of sends.",    \
      RJ_CHOICES([RJ_SYNC_ALWAYS] = "always", [RJ_SYNC_INTERVAL] = "interval"),                    \
      .apache = "flushDiskType", .apache_words = "SYNC_FLUSH=always ASYNC_FLUSH=")                 \
    X(store, sync_interval, DURATION, "100ms",                                                     \
      "With `store.sync = interval`, the longest that data waits for the disk.",                   \
      .min = RJ_NS_PER_MS, .max = 60 * RJ_NS_PER_S,                                                \
      .apache = "flushIntervalCommitLog", .apache_unit = "ms")                                     \
    X(store, segment_size, SIZE, "256MiB",                                                         \
      "The size of each file of the log. An existing store keeps its own.",                        \
      .min = 32 * RJ_MIB, .max = RJ_GIB, .power_of_two = true,                                     \
      .apache = "mappedFileSizeCommitLog mapedFileSizeCommitLog")                                  \
    X(store, max_size, SIZE, "none",                                                               \
      "The most that the log may take, at least 8 segments. With `none` it may fill the disk.",    \
      .min = 256 * RJ_MIB, .max = 1024 * RJ_TIB, .word = "none",                                   \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(store, min_free, SIZE, "1GiB",                                                               \
      "The space to leave free on the file system.",                                               \
      .max = 1024 * RJ_TIB,                                                                        \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(store, when_full, CHOICE, "refuse",                                                          \
      "What a full store does: refuse sends, or drop the oldest messages, read or not.",           \
      RJ_CHOICES([RJ_FULL_REFUSE] = "refuse", [RJ_FULL_DROP_OLDEST] = "drop_oldest"),              \
      .live = RJ_LIVE_FILE)                                                                        \
    X(store, retention, DURATION, "72h",                                                           \
      "How long messages are kept. They stay longer while a group still waits for them.",          \
      .min = RJ_NS_PER_MS, .max = 36500 * RJ_DAY_NS,                                               \
      .live = RJ_LIVE_REMOTE, .apache = "fileReservedTime", .apache_unit = "h")                    \
    X(store, group_patience, DURATION, "7d",                                                       \
      "How long an absent consumer group holds on to its unread messages.",                        \
      .max = 36500 * RJ_DAY_NS,                                                                    \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(store, checkpoint_size, SIZE, "1GiB",                                                        \
      "How much the log grows between checkpoints. Recovery reads about this much.",               \
      .min = RJ_MIB, .max = RJ_TIB,                                                                \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(store, stop_timeout, DURATION, "30s",                                                        \
      "How long a stop may wait for the disk. After that the broker ends as in a crash.",          \
      .min = RJ_NS_PER_S, .max = RJ_DAY_NS)                                                        \
    X(store, key_index, FLAG, "true",                                                              \
      "Whether messages can be looked up by key, unique key and tag. Traces need it.",             \
      .apache = "messageIndexEnable")                                                              \
    X(store, key_index_bandwidth, SIZE, "512MiB",                                                  \
      "The disk traffic per second below which keys are indexed. The indexer reads the log "       \
      "with what sends and pulls leave of it, so it keeps up with sends of half as much.",         \
      .min = RJ_MIB, .max = RJ_TIB,                                                                \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(memory, budget, SIZE, "auto",                                                                \
      "The memory to divide among buffers, caches and tables. `auto` is 144MiB, plus 168MiB for "  \
      "each I/O role and 200MiB for each dispatcher, and more with TLS or replicas.",              \
      .min = 1, .max = RJ_TIB, .word = "auto")                                                     \
    X(cores, io, CPUS, "auto",                                                                     \
      "One I/O role for each CPU listed. It reads, decodes and writes frames.",                    \
      .max = RJ_MAX_CORES, .word = "auto")                                                         \
    X(cores, dispatch, CPUS, "auto",                                                               \
      "One dispatcher for each CPU listed. It owns queues and groups, and runs their requests.",   \
      .max = RJ_MAX_SHARDS, .word = "auto")                                                        \
    X(cores, writer, CPUS, "auto",                                                                 \
      "The CPU of the log writer. `auto` puts it on the first dispatcher's thread.",               \
      .max = 1, .word = "auto")                                                                    \
    X(cores, control, CPUS, "auto",                                                                \
      "The CPUs for housekeeping, slow requests and HTTP. `auto` is those that no role has, or "   \
      "all if there are none.",                                                                    \
      .max = RJ_MAX_LIST_ITEMS, .word = "auto")                                                    \
    X(cores, spin, DURATION, "50us",                                                               \
      "How long an idle thread polls before it sleeps. `always` is for isolated CPUs.",            \
      .max = RJ_NS_PER_S, .word = "always", .word_value = RJ_NEVER)                                \
    X(cores, slow_workers, NUMBER, "2",                                                            \
      "The threads for long requests, which would otherwise hold up sends.",                       \
      .min = 1, .max = RJ_MAX_SLOW_WORKERS)                                                        \
    X(net, bind, IP, "127.0.0.1",                                                                  \
      "The address on which the name server and the broker listen. One beyond loopback needs "     \
      "`auth.mode = required` or `none`.",                                                         \
      .apache = "bindAddress")                                                                     \
    X(net, advertise, ADDRESS, "auto",                                                             \
      "The broker's address as clients should use it, such as the outside of a port mapping. "     \
      "`auto` is the local address on which each client arrived. The port defaults to "            \
      "`remoting.port`.",                                                                          \
      .word = "auto",                                                                              \
      .apache = "brokerIP1")                                                                       \
    X(net, transport, CHOICE, "uring",                                                             \
      "How connections are served: by the kernel's TCP through io_uring, or by Ramjet's own on "   \
      "the port of `[dpdk]`, whose address then replaces `net.bind`.",                             \
      RJ_CHOICES([RJ_TRANSPORT_URING] = "uring", [RJ_TRANSPORT_DPDK] = "dpdk"))                    \
    X(net, max_connections, NUMBER, "auto",                                                        \
      "The most client connections. `auto` follows `memory.budget`, by default 12288 for each "    \
      "I/O role. Either way it is lowered to fit the hard limit on open files.",                   \
      .min = 1, .max = 1000000, .word = "auto")                                                    \
    X(net, max_connections_per_ip, NUMBER, "none",                                                 \
      "The most connections from one address.",                                                    \
      .min = 1, .max = 1000000, .word = "none",                                                    \
      .live = RJ_LIVE_FILE)                                                                        \
    X(net, max_connections_overrides, IP_LIMITS, "none",                                           \
      "Limits that replace `net.max_connections_per_ip` for single addresses. 0 bars one.",        \
      .max = 1000000, .word = "none",                                                              \
      .live = RJ_LIVE_FILE)                                                                        \
    X(net, max_connection_rate, NUMBER, "none",                                                    \
      "The most new connections in a second.",                                                     \
      .min = 1, .max = 1000000, .word = "none",                                                    \
      .live = RJ_LIVE_FILE)                                                                        \
    X(net, max_connection_rate_per_ip, NUMBER, "none",                                             \
      "The most new connections in a second from one address.",                                    \
      .min = 1, .max = 1000000, .word = "none",                                                    \
      .live = RJ_LIVE_FILE)                                                                        \
    X(net, idle_timeout, DURATION, "120s",                                                         \
      "How long a connection may be silent before it is closed.",                                  \
      .min = RJ_NS_PER_MS, .max = 365 * RJ_DAY_NS, .word = "never",                                \
      .live = RJ_LIVE_REMOTE, .apache = "serverChannelMaxIdleTimeSeconds", .apache_unit = "s")     \
    X(net, send_buffer, SIZE, "auto",                                                              \
      "Each socket's send buffer. `auto` leaves it to the kernel.",                                \
      .min = 4 * RJ_KIB, .max = RJ_GIB, .word = "auto",                                            \
      .apache = "serverSocketSndBufSize")                                                          \
    X(net, receive_buffer, SIZE, "auto",                                                           \
      "Each socket's receive buffer. `auto` leaves it to the kernel.",                             \
      .min = 4 * RJ_KIB, .max = RJ_GIB, .word = "auto",                                            \
      .apache = "serverSocketRcvBufSize")                                                          \
    X(dpdk, device, TEXT, "auto",                                                                  \
      "A PCI address or a virtual device, with any arguments, such as `0000:3b:00.0` or "          \
      "`net_af_xdp0,iface=veth0`. `auto` is the only device that DPDK finds.",                     \
      .word = "auto")                                                                              \
    X(dpdk, address, TEXT, "none",                                                                 \
      "The port's IPv4 address and prefix, such as `192.0.2.10/24`. The kernel must not have it.", \
      .word = "none")                                                                              \
    X(dpdk, gateway, IP, "none",                                                                   \
      "The router to other networks. With `none`, replies go back to the router that brought "     \
      "the connection.",                                                                           \
      .word = "none")                                                                              \
    X(dpdk, mtu, NUMBER, "1500",                                                                   \
      "The largest IP packet.",                                                                    \
      .min = 576, .max = RJ_PORT_MAX_MTU)                                                          \
    X(dpdk, vlan, NUMBER, "none",                                                                  \
      "The VLAN with which frames are tagged.",                                                    \
      .min = 1, .max = 4094, .word = "none")                                                       \
    X(dpdk, queues, NUMBER, "auto",                                                                \
      "The pairs of device queues. `auto` is one for each I/O role, as far as the device has them.",\
      .min = 1, .max = RJ_PORT_MAX_CORES, .word = "auto")                                          \
    X(dpdk, offloads, FLAG, "true",                                                                \
      "Whether a NIC that can do so computes checksums and cuts segments.")                        \
    X(dpdk, interrupts, FLAG, "true",                                                              \
      "Whether a device that can do so wakes a sleeping core. Otherwise idle cores nap.")          \
    X(dpdk, eal_args, TEXT, "none",                                                                \
      "Further arguments for DPDK's environment, with spaces between.",                            \
      .word = "none")                                                                              \
    X(nameserver, port, NUMBER, "9876",                                                            \
      "The port of the embedded name server, which clients are pointed at.",                       \
      .min = 1, .max = UINT16_MAX, .word = "off")                                                  \
    X(remoting, port, NUMBER, "10911",                                                             \
      "The broker's port. It also listens two ports lower, for clients on the VIP channel.",       \
      .min = 3, .max = UINT16_MAX, .word = "off",                                                  \
      .apache = "listenPort")                                                                      \
    X(kafka, port, NUMBER, "9092",                                                                 \
      "The port for Kafka's clients.",                                                             \
      .min = 1, .max = UINT16_MAX, .word = "off")                                                  \
    X(kafka, advertise, ADDRESS, "auto",                                                           \
      "The address of that port as clients should use it. `auto` is the IP of `net.advertise`. "   \
      "The port defaults to `kafka.port`.",                                                        \
      .word = "auto")                                                                              \
    X(kafka, controller, NAME, "none",                                                             \
      "The `broker.name` of the broker that numbers partitions and coordinates groups in a "       \
      "[cluster](kafka.md#clusters). With `none`, Kafka's clients see this broker alone.",         \
      .word = "none")                                                                              \
    X(kafka, leave_cluster, FLAG, "false",                                                         \
      "Forgets the Kafka cluster to which the store belongs. Partitions get the numbers of their " \
      "queues again, and groups lose their offsets on other brokers.")                             \
    X(kafka, default_partitions, NUMBER, "1",                                                      \
      "The partitions of a topic that a Kafka client's first use creates.",                        \
      .min = 1, .max = 1024)                                                                       \
    X(kafka, initial_rebalance_delay, DURATION, "3s",                                              \
      "How long an empty group waits for further members before it divides its partitions.",       \
      .max = 300 * RJ_NS_PER_S)                                                                    \
    X(stomp, port, NUMBER, "61613",                                                                \
      "The port for STOMP over TCP.",                                                              \
      .min = 1, .max = UINT16_MAX, .word = "off")                                                  \
    X(stomp, heartbeat_grace, NUMBER, "3",                                                         \
      "How many of its agreed intervals a client may be silent before it is closed.",              \
      .min = 2, .max = 1000)                                                                       \
    X(stomp, max_deliveries, NUMBER, "16",                                                         \
      "The delivery from which a NACK makes a message a dead letter.",                             \
      .min = 1, .max = 1000000)                                                                    \
    X(stomp, session_patience, DURATION, "1h",                                                     \
      "How long a session's destination keeps its messages with no subscriber.",                   \
      .min = RJ_NS_PER_S, .max = 36500 * RJ_DAY_NS)                                                \
    X(websocket, port, NUMBER, "15674",                                                            \
      "The port for STOMP over WebSocket and SockJS, at `/ws`.",                                   \
      .min = 1, .max = UINT16_MAX, .word = "off")                                                  \
    X(websocket, origins, TEXT, "none",                                                            \
      "The web pages that may connect, with commas between, such as `https://shop.example`. `*` "  \
      "allows every page that a browser within reach may visit.",                                  \
      .word = "none")                                                                              \
    X(websocket, hosts, TEXT, "none",                                                              \
      "The names by which clients reach that port, besides `localhost` and IP addresses.",         \
      .word = "none")                                                                              \
    X(http, port, NUMBER, "5557",                                                                  \
      "The port of the [metrics, health checks and console](monitoring.md).",                      \
      .min = 1, .max = UINT16_MAX, .word = "off",                                                  \
      .apache = "metricsPromExporterPort")                                                         \
    X(http, bind, IP, "127.0.0.1",                                                                 \
      "The address of that port. One beyond loopback needs `auth.mode = required` or `none`.",     \
      .apache = "metricsPromExporterHost")                                                         \
    X(http, tls, CHOICE, "auto",                                                                   \
      "Whether it speaks HTTPS, with `tls.certificate`. `auto` is `on` if there is one and the "   \
      "address is beyond loopback.",                                                               \
      RJ_SWITCH_CHOICES)                                                                           \
    X(http, console, CHOICE, "auto",                                                               \
      "Whether it serves the console, which shows messages. `auto` is `on` on loopback or with "   \
      "accounts, unless `tls.client_authority` is set.",                                           \
      RJ_SWITCH_CHOICES)                                                                           \
    X(http, hosts, TEXT, "none",                                                                   \
      "The names by which it may be asked, beside IP addresses, `localhost` and the host's own "   \
      "name. Put commas between them; `*` allows all.",                                            \
      .word = "none")                                                                              \
    X(metrics, max_names, NUMBER, "2000",                                                          \
      "The most topics with series of their own, and the most pairs of a group and a topic.",      \
      .max = 100000)                                                                               \
    X(metrics, stall_timeout, DURATION, "10s",                                                     \
      "How long a core or the disk may make no progress before `/healthz` fails.",                 \
      .min = RJ_NS_PER_S, .max = RJ_DAY_NS)                                                        \
    X(metrics, telemetry, FLAG, "false",                                                           \
      "Whether DPDK's telemetry socket is open, and serves the metrics too.")                      \
    X(auth, mode, CHOICE, "auto",                                                                  \
      "`required` serves only accounts. `none` serves whoever can reach a listener. `auto` is "    \
      "`required` if `auth.admin_file` is set, and otherwise serves anyone, on loopback only.",    \
      RJ_CHOICES([RJ_AUTH_AUTO] = "auto", [RJ_AUTH_NONE] = "none",                                 \
                 [RJ_AUTH_REQUIRED] = "required"),                                                 \
      .apache = "aclEnable authenticationEnabled authorizationEnabled",                            \
      .apache_words = "true=required false=")                                                      \
    X(auth, admin_file, PATH, "auto",                                                              \
      "A private file with the `accessKey` and `secretKey` of the first administrator. `auto` "    \
      "is `admin.yml` in `store.dir`, made with a random secret. SIGHUP reads it again.",          \
      .word = "auto")                                                                              \
    X(auth, registration_file, PATH, "none",                                                       \
      "A file of the same form, with the account as which the broker registers with name "         \
      "servers that require one.",                                                                 \
      .word = "none")                                                                              \
    X(tls, certificate, PATH, "none",                                                              \
      "The broker's certificate and its chain, in PEM. SIGHUP reads the `tls` files again.",       \
      .word = "none",                                                                              \
      .apache = "tls.server.certPath")                                                             \
    X(tls, key, PATH, "auto",                                                                      \
      "Its private key, in PEM, with no passphrase. `auto` looks in the certificate's file.",      \
      .word = "auto",                                                                              \
      .apache = "tls.server.keyPath")                                                              \
    X(tls, client_authority, PATH, "none",                                                         \
      "Certificates in PEM. A TLS client must then show a certificate that one of them issued.",   \
      .word = "none",                                                                              \
      .apache = "tls.server.trustCertPath")                                                        \
    X(tls, nameserver_authority, PATH, "none",                                                     \
      "Certificates in PEM. The broker then registers over TLS, with name servers whose "          \
      "certificates one of them issued, and shows its own if it has one.",                         \
      .word = "none")                                                                              \
    X(tls, mode, CHOICE, "auto",                                                                   \
      "Whether clients must use TLS. `optional` serves both kinds on one port. `auto` is "         \
      "`required` if there is a certificate, and otherwise `off`.",                                \
      RJ_TLS_CHOICES,                                                                              \
      .apache = "tls.server.mode",                                                                 \
      .apache_words = "enforcing=required permissive=optional disabled=off")                       \
    X(hooks, load, TEXT, "none",                                                                   \
      "Shared objects that join the hook chain, with commas between. Each path may have a space "  \
      "and an argument after it.",                                                                 \
      .word = "none")                                                                              \
    X(broker, name, NAME, "broker-a",                                                              \
      "The broker's name in routes.",                                                              \
      .apache = "brokerName")                                                                      \
    X(broker, cluster, NAME, "DefaultCluster",                                                     \
      "The name of its cluster.",                                                                  \
      .apache = "brokerClusterName")                                                               \
    X(broker, nameservers, ENDPOINTS, "none",                                                      \
      "The name servers to register with, Ramjet's or Apache's. `-n` sets it too. The embedded "   \
      "one always knows this broker, and may be in the list.",                                     \
      .word = "none",                                                                              \
      .apache = "namesrvAddr")                                                                     \
    X(broker, auto_create_topics, FLAG, "true",                                                    \
      "Whether the first send to a topic creates it.",                                             \
      .live = RJ_LIVE_REMOTE, .apache = "autoCreateTopicEnable")                                   \
    X(broker, auto_create_groups, FLAG, "true",                                                    \
      "Whether a consumer group is created on first use.",                                         \
      .live = RJ_LIVE_REMOTE, .apache = "autoCreateSubscriptionGroup")                             \
    X(broker, default_queues, NUMBER, "8",                                                         \
      "The most queues that a topic created by a send gets. Clients usually ask for 4.",           \
      .min = 1, .max = 1024,                                                                       \
      .live = RJ_LIVE_REMOTE, .apache = "defaultTopicQueueNums")                                   \
    X(broker, max_message_size, SIZE, "4MiB",                                                      \
      "The largest body of a message or batch.",                                                   \
      .min = RJ_KIB, .max = 6 * RJ_MIB,                                                            \
      .live = RJ_LIVE_REMOTE, .apache = "maxMessageSize")                                          \
    X(broker, young_queue, DURATION, "10m",                                                        \
      "A new group reads a queue this young from its start, even when it asks for the end.",       \
      .max = 36500 * RJ_DAY_NS,                                                                    \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(broker, delay_levels, DURATIONS,                                                             \
      "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h",                                \
      "The delay of each level, from level 1. Retries start at level 3.",                          \
      .min = RJ_NS_PER_MS, .max = 365 * RJ_DAY_NS,                                                 \
      .live = RJ_LIVE_REMOTE, .apache = "messageDelayLevel")                                       \
    X(broker, transaction_timeout, DURATION, "6s",                                                 \
      "How long a half message is undecided before a producer is asked about it.",                 \
      .min = RJ_NS_PER_MS, .max = 365 * RJ_DAY_NS,                                                 \
      .live = RJ_LIVE_REMOTE, .apache = "transactionTimeOut", .apache_unit = "ms")                 \
    X(broker, transaction_check_interval, DURATION, "30s",                                         \
      "The time between such checks.",                                                             \
      .min = 10 * RJ_NS_PER_MS, .max = 365 * RJ_DAY_NS,                                            \
      .live = RJ_LIVE_REMOTE, .apache = "transactionCheckInterval", .apache_unit = "ms")           \
    X(broker, transaction_max_checks, NUMBER, "15",                                                \
      "The checks after which a transaction is abandoned.",                                        \
      .min = 1, .max = 1000000,                                                                    \
      .live = RJ_LIVE_REMOTE, .apache = "transactionCheckMax")                                     \
    X(broker, max_topics, NUMBER, "100000",                                                        \
      "The most topics, counting those for retries and dead letters.",                             \
      .min = 1, .max = 1000000,                                                                    \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(broker, max_groups, NUMBER, "100000",                                                        \
      "The most consumer groups.",                                                                 \
      .min = 1, .max = 1000000,                                                                    \
      .live = RJ_LIVE_REMOTE)                                                                      \
    X(cluster, etcd, URLS, "none",                                                                 \
      "The members of an etcd cluster. Brokers with these and the same `broker.name` form a "      \
      "[replica group](cluster.md). An address with no scheme is `https` if "                      \
      "`cluster.etcd_authority` or `cluster.etcd_certificate` is set.",                            \
      .word = "none")                                                                              \
    X(cluster, member, TEXT, "auto",                                                               \
      "This broker's name within its group. `auto` is `IP:PORT`, from `cluster.address` and the "  \
      "port that its clients use.",                                                                \
      .word = "auto")                                                                              \
    X(cluster, address, ADDRESS, "auto",                                                           \
      "The address at which the other members reach this one. `auto` is the IP of "                \
      "`net.advertise`, or else `net.bind`. The port defaults to `cluster.port`.",                 \
      .word = "auto")                                                                              \
    X(cluster, port, NUMBER, "auto",                                                               \
      "The port for the links between members. `auto` is one above `remoting.port`.",              \
      .min = 1, .max = UINT16_MAX, .word = "auto")                                                 \
    X(cluster, secret_file, PATH, "none",                                                          \
      "A private file with a secret of 32 characters or more, the same on every member. Links "    \
      "beyond loopback need it. `openssl rand -hex 32` makes one.",                                \
      .word = "none")                                                                              \
    X(cluster, min_in_sync, NUMBER, "majority",                                                    \
      "The fewest members in sync, with the leader, for sends to be accepted. `majority` is more " \
      "than half of the members, and at least 2.",                                                 \
      .min = 1, .max = RJ_MAX_REPLICAS, .word = "majority")                                        \
    X(cluster, patience, DURATION, "2s",                                                           \
      "How long sends wait for a member that is silent or behind, before it is out of sync.",      \
      .min = 100 * RJ_NS_PER_MS, .max = 600 * RJ_NS_PER_S)                                         \
    X(cluster, lease, DURATION, "2s",                                                              \
      "How long after its last word to etcd a leader may be replaced, in whole seconds. etcd "     \
      "raises it to 1.5 times its own election timeout.",                                          \
      .min = RJ_NS_PER_S, .max = 600 * RJ_NS_PER_S)                                                \
    X(cluster, force_epoch, NUMBER, "none",                                                        \
      "Lets this member take over from that epoch although it is not in sync, when all that were " \
      "are gone for good. Acknowledged messages that it lacks are lost. 0 is for an etcd that "    \
      "has lost the group's keys.",                                                                \
      .max = INT64_MAX, .word = "none", .word_value = RJ_NEVER)                                    \
    X(cluster, etcd_authority, PATH, "auto",                                                       \
      "Certificates in PEM, one of which issued etcd's. `auto` is those that the system trusts.",  \
      .word = "auto")                                                                              \
    X(cluster, etcd_certificate, PATH, "none",                                                     \
      "A certificate in PEM to show to etcd.",                                                     \
      .word = "none")                                                                              \
    X(cluster, etcd_key, PATH, "auto",                                                             \
      "Its private key, in PEM, with no passphrase. `auto` looks in the certificate's file.",      \
      .word = "auto")                                                                              \
    X(cluster, etcd_user, TEXT, "none",                                                            \
      "The user as which to log in to etcd. It must read and write the keys under `/ramjet/`.",    \
      .word = "none")                                                                              \
    X(cluster, etcd_password_file, PATH, "none",                                                   \
      "A private file with that user's password.",                                                 \
      .word = "none")

/* The keys of each [listener.NAME] section, in the same form. One with no default is required. */
#define RJ_LISTENER_KEYS(X)                                                                        \
    X(listener, service, CHOICE, "broker",                                                         \
      "What it serves. A further broker listener has no VIP port.",                                \
      RJ_CHOICES([RJ_SERVICE_NAMESERVER] = "nameserver", [RJ_SERVICE_BROKER] = "broker",           \
                 [RJ_SERVICE_KAFKA] = "kafka", [RJ_SERVICE_STOMP] = "stomp",                       \
                 [RJ_SERVICE_WEBSOCKET] = "websocket"))                                           \
    X(listener, bind, IP, "auto",                                                                  \
      "Its address. `auto` is `net.bind`.",                                                        \
      .word = "auto")                                                                              \
    X(listener, port, NUMBER, NULL,                                                                \
      "Its port.",                                                                                 \
      .min = 1, .max = UINT16_MAX, .word = "off")                                                  \
    X(listener, advertise, ADDRESS, "auto",                                                        \
      "The broker's address as this listener's clients should use it.",                            \
      .word = "auto")                                                                              \
    X(listener, tls, CHOICE, "auto",                                                               \
      "Whether its clients must use TLS. `auto` is `tls.mode`.",                                   \
      RJ_TLS_CHOICES)                                                                              \
    X(listener, max_connections, NUMBER, "none",                                                   \
      "The most connections to it. A `websocket` listener cannot have this limit.",                \
      .min = 1, .max = 1000000, .word = "none")                                                    \
    X(listener, max_connection_rate, NUMBER, "none",                                               \
      "The most new connections to it in a second.",                                               \
      .min = 1, .max = 1000000, .word = "none")                                                    \
    X(listener, cores, CPUS, "all",                                                                \
      "The CPUs, out of `cores.io`, whose I/O roles take its connections.",                        \
      .max = RJ_MAX_CORES, .word = "all")
// clang-format on
