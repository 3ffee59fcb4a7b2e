dataplane_sources += files('identity.c', 'layer.c', 'records.c')
dataplane_deps += dependency('libssl', version: '>=3.0')
