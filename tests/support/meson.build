# Test doubles. A test that uses one lists `test_support` among what it links.
test_support = declare_dependency(
    link_with: static_library(
        'test_support',
        files(
            'test_broker.c',
            'test_disk.c',
            'test_disk_calls.c',
            'test_disk_image.c',
            'test_disk_names.c',
            'test_jobs.c',
            'test_kafka.c',
            'test_kafka_asks.c',
            'test_pair.c',
            'test_peer.c',
            'test_reports.c',
            'test_requests.c',
            'test_stomp.c',
            'test_store.c',
            'test_transport.c',
        ),
        dependencies: dataplane,
    ),
    dependencies: dataplane,
)

unit_tests += {'support/test_disk': test_support, 'support/test_transport': test_support}
unit_tests += {'support/test_broker': test_support}
