import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageQueue;

/** Operations on DefaultMQProducer. */
final class Producers {
    private static final MessageQueueSelector BY_ID = (queues, message, id) ->
        queues.stream().filter(queue -> id.equals(queue.getQueueId())).findAny().orElseThrow();

    private Producers() {}

    static final class Start extends Session.Start {
        String codec;

        @Override
        public Object run(Session session) throws Exception {
            DefaultMQProducer producer = new DefaultMQProducer(group, session);
            configure(producer);
            producer.setSendMsgTimeout(Session.TIMEOUT_MILLIS);
            // A retry would hide a refusal from the scenario.
            producer.setRetryTimesWhenSendFailed(0);
            producer.setRetryTimesWhenSendAsyncFailed(0);
            if (codec != null) {
                Release.compressWith(producer, codec);
            }
            producer.start();
            session.add(name, producer, producer::shutdown);
            return null;
        }
    }

    static final class Outgoing {
        byte[] body;
        Integer queue;
        String tag;
        List<String> keys;
        int flag;
        int delayLevel;
        Map<String, String> properties;

        Message toMessage(String topic) {
            Message message = new Message(topic, tag, String.join(" ", keys), flag, body, true);
            properties.forEach((name, value) -> MessageAccessor.putProperty(message, name, value));
            if (delayLevel > 0) {
                message.setDelayTimeLevel(delayLevel);
            }
            return message;
        }
    }

    static final class Send implements Driver.Operation {
        String name;
        String topic;
        String mode;
        List<Outgoing> messages;

        @Override
        public Object run(Session session) throws Exception {
            DefaultMQProducer producer = session.get(name, DefaultMQProducer.class);
            if (mode.equals("batch")) {
                return List.of(receipt(sendBatch(producer)));
            }
            List<CompletableFuture<SendResult>> results = new ArrayList<>();
            for (Outgoing outgoing : messages) {
                Message message = outgoing.toMessage(topic);
                switch (mode) {
                    case "sync" -> results.add(CompletableFuture.completedFuture(
                        outgoing.queue == null
                            ? producer.send(message)
                            : producer.send(message, BY_ID, outgoing.queue)));
                    case "async" -> results.add(sendAsync(producer, message));
                    case "oneway" -> producer.sendOneway(message);
                    default -> throw new IllegalArgumentException("no mode " + mode);
                }
            }
            return results.stream().map(result -> receipt(result.join())).toList();
        }

        private SendResult sendBatch(DefaultMQProducer producer) throws Exception {
            List<Message> batch = messages.stream().map(each -> each.toMessage(topic)).toList();
            Integer queue = messages.get(0).queue;
            if (queue == null) {
                return producer.send(batch);
            }
            List<MessageQueue> queues = producer.fetchPublishMessageQueues(topic);
            return producer.send(batch, BY_ID.select(queues, null, queue));
        }
    }

    private static CompletableFuture<SendResult> sendAsync(
        DefaultMQProducer producer, Message message) throws Exception {
        CompletableFuture<SendResult> future = new CompletableFuture<>();
        producer.send(message, new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                future.complete(result);
            }

            @Override
            public void onException(Throwable error) {
                future.completeExceptionally(error);
            }
        });
        return future;
    }

    private static Map<String, Object> receipt(SendResult result) {
        return Map.of(
            "status", result.getSendStatus(),
            "queue", result.getMessageQueue().getQueueId(),
            "offset", result.getQueueOffset(),
            "unique_key", result.getMsgId(),
            "offset_id", result.getOffsetMsgId());
    }
}
