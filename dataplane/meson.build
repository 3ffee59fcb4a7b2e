# Each folder adds its files to `dataplane_sources`, and any library it needs to `dataplane_deps`.
dataplane_deps = [store]
dataplane_sources = files('dataplane.c', 'protocols.c')

subdir('net')
subdir('tcp')
subdir('dpdk')
subdir('tls')
subdir('web')
subdir('core')
subdir('access')
subdir('io')
subdir('dispatch')
subdir('rocketmq')
subdir('stomp')
subdir('kafka')
subdir('census')

dataplane = declare_dependency(
    link_with: static_library(
        'dataplane',
        dataplane_sources,
        include_directories: root,
        dependencies: dataplane_deps,
    ),
    include_directories: root,
    dependencies: dataplane_deps,
)
