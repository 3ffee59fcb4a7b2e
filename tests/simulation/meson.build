simulation_sources = files(
  'crowd.c',
  'damage.c',
  'faults.c',
  'group/council.c',
  'group/etcd.c',
  'group/following.c',
  'group/group.c',
  'group/ledger.c',
  'group/life.c',
  'group/links.c',
  'group/node.c',
  'group/storm.c',
  'history.c',
  'inside.c',
  'kafka/fetcher.c',
  'kafka/line.c',
  'kafka/producer.c',
  'life.c',
  'model.c',
  'network.c',
  'rocketmq/admin.c',
  'rocketmq/popper.c',
  'rocketmq/producer.c',
  'rocketmq/reader.c',
  'rocketmq/session.c',
  'rocketmq/timers.c',
  'rocketmq/transactions.c',
  'stomp/client.c',
  'world.c',
)
# A member's decisions need nothing else of the control plane.
foreach name : ['leadership', 'member', 'roster', 'seats']
  simulation_sources += files('../../control/replica' / name + '.c')
endforeach
unit_tests += {
  'simulation/simulation': [test_support, declare_dependency(sources: simulation_sources)],
}
