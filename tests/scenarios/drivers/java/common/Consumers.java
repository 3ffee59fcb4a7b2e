import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Operations on push and lite pull consumers. */
final class Consumers {
    private Consumers() {}

    /** Yields what a consumer has received, waiting up to `millis` for the first of it. */
    private interface Inbox {
        List<Map<String, Object>> take(long millis) throws InterruptedException;
    }

    private record Puller(DefaultLitePullConsumer consumer, String topic) implements Inbox {
        @Override
        public List<Map<String, Object>> take(long millis) {
            return consumer.poll(millis).stream().map(Consumers::delivery).toList();
        }
    }

    abstract static class Start extends Session.Start {
        String topic;
        String expression;
        boolean sql;
        String start;

        MessageSelector selector() {
            return sql ? MessageSelector.bySql(expression) : MessageSelector.byTag(expression);
        }

        ConsumeFromWhere fromWhere() {
            return switch (start) {
                case "first" -> ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET;
                case "last" -> ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET;
                default -> throw new IllegalArgumentException("no start " + start);
            };
        }
    }

    static final class StartPush extends Start implements Inbox {
        boolean orderly;
        boolean broadcast;
        boolean brokerAssigns;
        int maxRetries;
        int retryLevel;
        Map<String, Integer> failures;

        private final transient BlockingQueue<Map<String, Object>> received =
            new LinkedBlockingQueue<>();

        @Override
        public Object run(Session session) throws Exception {
            var consumer =
                new DefaultMQPushConsumer(group, session, new AllocateMessageQueueAveragely());
            configure(consumer);
            consumer.setConsumeFromWhere(fromWhere());
            consumer.setConsumeThreadMin(4);
            consumer.setMaxReconsumeTimes(maxRetries);
            consumer.setSuspendCurrentQueueTimeMillis(50);
            consumer.setPullTimeDelayMillsWhenException(300);
            if (broadcast) {
                consumer.setMessageModel(Release.broadcasting());
            }
            if (brokerAssigns) {
                Release.letBrokerAssign(consumer);
            }
            if (orderly) {
                consumer.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                    accept(messages.get(0))
                        ? ConsumeOrderlyStatus.SUCCESS
                        : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
            } else {
                MessageListenerConcurrently listener = (messages, context) -> {
                    context.setDelayLevelWhenNextConsume(retryLevel);
                    return accept(messages.get(0))
                        ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS
                        : ConsumeConcurrentlyStatus.RECONSUME_LATER;
                };
                consumer.registerMessageListener(listener);
            }
            consumer.subscribe(topic, selector());
            consumer.start();
            session.add(name, this, consumer::shutdown);
            return null;
        }

        private boolean accept(MessageExt message) {
            received.add(delivery(message));
            String body = new String(message.getBody(), StandardCharsets.UTF_8);
            return message.getReconsumeTimes() >= failures.getOrDefault(body, 0);
        }

        @Override
        public List<Map<String, Object>> take(long millis) throws InterruptedException {
            List<Map<String, Object>> taken = new ArrayList<>();
            Map<String, Object> first = received.poll(millis, TimeUnit.MILLISECONDS);
            if (first != null) {
                taken.add(first);
                received.drainTo(taken);
            }
            return taken;
        }
    }

    static final class StartPull extends Start {
        /** Reads every queue without joining the group's rebalance. */
        boolean assign;

        @Override
        public Object run(Session session) throws Exception {
            var consumer = new DefaultLitePullConsumer(group, session);
            configure(consumer);
            consumer.setConsumeFromWhere(fromWhere());
            consumer.setAutoCommitIntervalMillis(1000);
            if (!assign) {
                consumer.subscribe(topic, selector());
            }
            consumer.start();
            session.add(name, new Puller(consumer, topic), consumer::shutdown);
            if (assign) {
                consumer.assign(consumer.fetchMessageQueues(topic));
            }
            return null;
        }
    }

    static final class Take implements Driver.Operation {
        String name;
        long millis;

        @Override
        public Object run(Session session) throws Exception {
            return session.get(name, Inbox.class).take(millis);
        }
    }

    static final class Seek implements Driver.Operation {
        String name;
        String brokerName;
        int queue;
        long offset;

        @Override
        public Object run(Session session) throws Exception {
            Puller puller = session.get(name, Puller.class);
            puller.consumer().seek(new MessageQueue(puller.topic(), brokerName, queue), offset);
            return null;
        }
    }

    static Map<String, Object> delivery(MessageExt message) {
        InetSocketAddress storeHost = (InetSocketAddress) message.getStoreHost();
        String offsetId = message instanceof MessageClientExt
            ? ((MessageClientExt) message).getOffsetMsgId()
            : message.getMsgId();
        return Map.ofEntries(
            Map.entry("topic", message.getTopic()),
            Map.entry("queue", message.getQueueId()),
            Map.entry("offset", message.getQueueOffset()),
            Map.entry("body", Objects.requireNonNullElse(message.getBody(), new byte[0])),
            Map.entry("flag", message.getFlag()),
            Map.entry("properties", new HashMap<>(message.getProperties())),
            Map.entry("retries", message.getReconsumeTimes()),
            Map.entry("offset_id", offsetId),
            Map.entry("stored_bytes", message.getStoreSize()),
            Map.entry("store_host", storeHost.getHostString() + ":" + storeHost.getPort()),
            Map.entry("born_ms", message.getBornTimestamp()),
            Map.entry("stored_ms", message.getStoreTimestamp()),
            Map.entry("received_ms", System.currentTimeMillis()));
    }
}
