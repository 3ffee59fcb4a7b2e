load_deps = [dataplane, cc.find_library('m')]
load = declare_dependency(
    link_with: static_library(
        'load',
        files(
            'load/admin.c',
            'load/content.c',
            'load/deferred.c',
            'load/filter.c',
            'load/flow.c',
            'load/histogram.c',
            'load/kafka/admin.c',
            'load/kafka/fetcher.c',
            'load/kafka/producer.c',
            'load/link.c',
            'load/nats/client.c',
            'load/nats/publisher.c',
            'load/net_dpdk.c',
            'load/net_kernel.c',
            'load/net_streams.c',
            'load/options.c',
            'load/popper.c',
            'load/problem.c',
            'load/reader.c',
            'load/report.c',
            'load/request.c',
            'load/rules.c',
            'load/run.c',
            'load/sender.c',
            'load/stomp/audience.c',
            'load/stomp/client.c',
            'load/stomp/consumer.c',
            'load/stomp/publisher.c',
            'load/tally.c',
        ),
        dependencies: load_deps,
    ),
    dependencies: load_deps,
)

executable('producer-bench', 'producer/main.c', dependencies: libramjet)

executable('steady-client', 'steady/main.c', dependencies: [libramjet, dependency('threads')])

subdir('micro')
