dataplane_sources += files('identity.c', 'layer.c')
dataplane_deps += dependency('libssl', version: '>=3.0')
