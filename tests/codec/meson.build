foreach stem : [
    'base/address',
    'base/basics',
    'base/builder',
    'base/cursor',
    'base/inflate',
    'base/number',
    'base/slice',
    'base/utf8',
    'kafka/layout',
    'rocketmq/batch',
    'rocketmq/command',
    'rocketmq/encoder',
    'rocketmq/fields',
    'rocketmq/header',
    'rocketmq/heartbeat',
    'rocketmq/json_writer',
    'rocketmq/lock',
    'rocketmq/names',
    'rocketmq/offset_id',
    'rocketmq/pop',
    'rocketmq/properties',
    'rocketmq/pull',
    'rocketmq/recall',
    'rocketmq/record',
    'rocketmq/route',
    'rocketmq/send',
    'rocketmq/signature',
    'rocketmq/tags',
    'sql/sql',
    'stomp/mapping',
    'web/websocket',
]
    unit_tests += {'codec/' + stem: codec}
endforeach
unit_tests += {'codec/client/calls': codec}
unit_tests += {'codec/client/enrolment': codec}
unit_tests += {'codec/web/origin': codec}
foreach stem : ['base/compression', 'client/asks', 'client/progress', 'client/routing']
    unit_tests += {'codec/' + stem: codec}
endforeach
unit_tests += {'codec/stomp/names': codec}
