dataplane_sources += files('census.c', 'walk.c')
