foreach name : ['across', 'fetch', 'produce']
    unit_tests += {'dataplane/kafka/' + name: plans}
endforeach
