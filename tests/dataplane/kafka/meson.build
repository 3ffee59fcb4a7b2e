foreach name : ['across', 'admin', 'coordinator', 'fetch', 'group', 'produce']
    unit_tests += {'dataplane/kafka/' + name: plans}
endforeach
unit_tests += {'dataplane/kafka/cluster': plans}
