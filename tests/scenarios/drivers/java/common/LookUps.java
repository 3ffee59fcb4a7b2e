import java.util.List;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;

/** Finding stored messages, and leaving traces to find. */
@SuppressWarnings("deprecation")
final class LookUps {
    private static final int NO_MESSAGE = 208;

    private LookUps() {}

    /** By `key`, or else by an `id` of either kind. */
    static final class Find implements Driver.Operation {
        String name;
        String topic;
        String key;
        String id;

        @Override
        public Object run(Session session) throws Exception {
            DefaultMQProducer producer = session.get(name, DefaultMQProducer.class);
            try {
                List<MessageExt> found = key != null
                    ? producer.queryMessage(topic, key, 64, 0, Long.MAX_VALUE).getMessageList()
                    : List.of(producer.viewMessage(topic, id));
                return found.stream().map(Consumers::delivery).toList();
            } catch (MQClientException error) {
                if (error.getResponseCode() != NO_MESSAGE) {
                    throw error;
                }
                return List.of();
            }
        }
    }

    static final class StartTraced extends Session.Start {
        @Override
        public Object run(Session session) throws Exception {
            DefaultMQProducer producer = new DefaultMQProducer(group, session, true, null);
            configure(producer);
            producer.setSendMsgTimeout(Session.TIMEOUT_MILLIS);
            producer.start();
            session.add(name, producer, producer::shutdown);
            return null;
        }
    }
}
