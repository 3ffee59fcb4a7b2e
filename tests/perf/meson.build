unit_tests += {
    'perf/load/histogram': load,
    'perf/load/nats/client': load,
    'perf/load/options': load,
    'perf/load/request': load,
    'perf/load/run': declare_dependency(sources: files('load/fake_broker.c'), dependencies: load),
}
