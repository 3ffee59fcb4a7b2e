foreach stem : ['queues', 'session', 'topics']
    unit_tests += {'dataplane/stomp/' + stem: plans}
endforeach
