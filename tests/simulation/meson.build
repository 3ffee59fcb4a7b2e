simulation_sources = files(
  'damage.c',
  'faults.c',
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
unit_tests += {
  'simulation/simulation': [test_support, declare_dependency(sources: simulation_sources)],
}
