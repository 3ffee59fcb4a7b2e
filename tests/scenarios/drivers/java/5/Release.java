import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;

/** The calls that the 5.x client spells in its own way. */
@SuppressWarnings("deprecation")
final class Release {
    private Release() {}

    static MessageModel broadcasting() {
        return MessageModel.BROADCASTING;
    }

    static void compressWith(DefaultMQProducer producer, String codec) {
        producer.setCompressType(CompressionType.of(codec));
    }

    static void letBrokerAssign(DefaultMQPushConsumer consumer) {
        consumer.setClientRebalance(false);
    }

    /** The message's id as the send gives it, and as the recall does. */
    static String[] sendAndRecall(DefaultMQProducer producer, Message message) throws Exception {
        var sent = producer.send(message);
        return new String[] {
            sent.getMsgId(), producer.recallMessage(message.getTopic(), sent.getRecallHandle())
        };
    }

    static void createTopic(DefaultMQProducer producer, String topic, int queues) throws Exception {
        producer.createTopic(producer.getCreateTopicKey(), topic, queues, null);
    }
}
