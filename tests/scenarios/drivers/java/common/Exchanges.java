import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** Sends that have a sequel: a reply, or a recall. */
final class Exchanges {
    private Exchanges() {}

    /** Answers each request with its body in capitals, through the producer of that name. */
    static final class StartResponder extends Session.Start {
        String topic;
        String producer;

        @Override
        public Object run(Session session) throws Exception {
            DefaultMQProducer replier = session.get(producer, DefaultMQProducer.class);
            var consumer =
                new DefaultMQPushConsumer(group, session, new AllocateMessageQueueAveragely());
            configure(consumer);
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                String text = new String(messages.get(0).getBody(), StandardCharsets.UTF_8);
                byte[] body = text.toUpperCase(Locale.ROOT).getBytes(StandardCharsets.UTF_8);
                try {
                    replier.send(MessageUtil.createReplyMessage(messages.get(0), body));
                    return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
                } catch (Exception error) {
                    throw new IllegalStateException(error);
                }
            });
            consumer.subscribe(topic, "*");
            consumer.start();
            session.add(name, consumer, consumer::shutdown);
            return null;
        }
    }

    abstract static class Exchange implements Driver.Operation {
        String name;
        String topic;
        Producers.Outgoing message;
    }

    static final class Request extends Exchange {
        @Override
        public Object run(Session session) throws Exception {
            return session.get(name, DefaultMQProducer.class)
                .request(message.toMessage(topic), Session.TIMEOUT_MILLIS)
                .getBody();
        }
    }

    static final class SendAndRecall extends Exchange {
        @Override
        public Object run(Session session) throws Exception {
            return Release.sendAndRecall(
                session.get(name, DefaultMQProducer.class), message.toMessage(topic));
        }
    }
}
