foreach stem : ['acks', 'queues', 'session', 'topics']
    unit_tests += {'dataplane/stomp/' + stem: plans}
endforeach
unit_tests += {'dataplane/stomp/rights': [plans, access_rig]}
