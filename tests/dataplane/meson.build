subdir('net')
subdir('tcp')
subdir('dpdk')

unit_tests += {'dataplane/rocketmq/pop': test_support}
plans = declare_dependency(
    link_with: static_library('plans', 'plans.c', dependencies: [cmocka, test_support]),
    dependencies: test_support,
)

unit_tests += {
    'dataplane/core/core': plans,
    'dataplane/core/link': dataplane,
    'dataplane/core/loop': plans,
    'dataplane/dispatch/dispatcher': plans,
    'dataplane/dispatch/readers': plans,
    'dataplane/dispatch/waitlist': dataplane,
    'dataplane/io/connection': plans,
    'dataplane/io/intake': plans,
    'dataplane/io/outlet': plans,
    'dataplane/io/pressure': plans,
    'dataplane/mix': plans,
    'dataplane/replica/refusals': plans,
    'dataplane/replica/routes': plans,
    'dataplane/rocketmq/filter': plans,
    'dataplane/rocketmq/groups': plans,
    'dataplane/rocketmq/nameserver': plans,
    'dataplane/rocketmq/search': plans,
}
unit_tests += {'dataplane/rocketmq/produce/transactions': test_support}
unit_tests += {'dataplane/rocketmq/admin': test_support}
unit_tests += {'dataplane/tls/layer': test_support}
subdir('web')
subdir('kafka')
subdir('access')
subdir('stomp')
