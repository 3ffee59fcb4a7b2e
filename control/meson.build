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
    'metrics/exposition.c',
    'metrics/http.c',
    'metrics/process.c',
    'options.c',
    'plan/cores.c',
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

control = declare_dependency(
    link_with: static_library('control', control_sources, dependencies: control_deps),
    dependencies: control_deps,
)

install_headers('hooks/ramjet_hook.h')
