dataplane_sources += files(
    'beacons.c',
    'core.c',
    'errand.c',
    'latency.c',
    'link.c',
    'loop.c',
    'metrics.c',
    'objects.c',
    'removal.c',
    'request.c',
    'standing.c',
    'traffic.c',
)
