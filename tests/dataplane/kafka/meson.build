foreach name : ['across', 'admin', 'cluster', 'coordinator', 'fetch', 'group', 'partitions', 'produce']
    unit_tests += {'dataplane/kafka/' + name: plans}
endforeach
