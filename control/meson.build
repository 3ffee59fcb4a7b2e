control_deps = [dataplane, dependency('inih'), dependency('libmicrohttpd'), dependency('libsystemd')]
control_deps += dependency('dl')
control_sources = files(
    'accounts.c',
    'cluster/line.c',
    'cluster/registrar.c',
    'config/alias.c',
    'config/apache.c',
    'config/config.c',
    'config/endpoints.c',
    'config/file.c',
    'config/live.c',
    'config/properties.c',
    'config/reference.c',
    'config/table.c',
    'config/text.c',
    'config/value.c',
    'hooks/bridge.c',
    'hooks/plugins.c',
    'console/console.c',
    'console/lists.c',
    'console/messages.c',
    'console/visit.c',
    'metrics/exposition.c',
    'metrics/health.c',
    'metrics/history.c',
    'metrics/http.c',
    'metrics/ledger.c',
    'metrics/monitor.c',
    'metrics/process.c',
    'metrics/pulse.c',
    'metrics/rocketmq.c',
    'metrics/telemetry.c',
    'metrics/vitals.c',
    'options.c',
    'plan/cores.c',
    'plan/http.c',
    'plan/listeners.c',
    'plan/memory.c',
    'plan/plan.c',
    'plan/port.c',
    'plan/summary.c',
    'process/eal.c',
    'process/events.c',
    'process/host.c',
    'process/manager.c',
    'process/store_dir.c',
    'server.c',
    'tls.c',
)

subdir('console')

control = declare_dependency(
    link_with: static_library('control', control_sources, dependencies: control_deps),
    dependencies: control_deps,
)

install_headers('hooks/ramjet_hook.h')
