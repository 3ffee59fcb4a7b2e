import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** A steady client on RocketMQ's producer and push consumer. A setting names a numeric property. */
public final class SteadyRocketMq {
    private static final int SENDERS = 3;

    private SteadyRocketMq() {}

    public static void main(String[] arguments) throws Exception {
        Journal journal = new Journal(arguments);
        warmUp(journal);
        var producer = new DefaultMQProducer(journal.group + "-producers");
        var consumer = new DefaultMQPushConsumer(journal.group);
        configure(journal, List.of(producer, consumer));

        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(journal.readTopic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(got -> Journal.got(got.getBody(), got.getQueueId(), got.getQueueOffset()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        producer.start();

        List<Thread> senders = new ArrayList<>();
        for (int i = 0; i < SENDERS; i++) {
            senders.add(new Thread(() -> send(journal, producer)));
            senders.get(i).start();
        }
        for (Thread sender : senders) {
            sender.join();
        }
        System.out.println("done");
    }

    /** A JVM's first request can take longer than a consumer's start allows. */
    private static void warmUp(Journal journal) throws Exception {
        var first = new DefaultMQProducer("warm-up");
        first.setNamesrvAddr(journal.servers);
        first.setInstanceName("warm-up");
        first.setMqClientApiTimeout(60_000);
        first.start();
        first.fetchPublishMessageQueues(journal.sendTopic);
        first.shutdown();
    }

    private static void configure(Journal journal, List<ClientConfig> clients) throws Exception {
        clients.forEach(client -> client.setNamesrvAddr(journal.servers));
        for (Map.Entry<String, String> setting : journal.settings.entrySet()) {
            boolean known = false;
            for (ClientConfig client : clients) {
                for (Method method : client.getClass().getMethods()) {
                    if (method.getName().equalsIgnoreCase("set" + setting.getKey())) {
                        method.invoke(client, Integer.valueOf(setting.getValue()));
                        known = true;
                    }
                }
            }
            if (!known) {
                throw new IllegalArgumentException("no setting " + setting.getKey());
            }
        }
    }

    private static void send(Journal journal, DefaultMQProducer producer) {
        try {
            for (long number; (number = journal.next()) >= 0; ) {
                sendOne(producer, new Message(journal.sendTopic, Journal.body(number)), number);
            }
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private static void sendOne(DefaultMQProducer producer, Message message, long number)
        throws InterruptedException {
        try {
            SendResult result = producer.send(message);
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                throw new IllegalStateException(result.toString());
            }
            Journal.sent(number, result.getMessageQueue().getQueueId(), result.getQueueOffset());
        } catch (Exception error) {
            Journal.failed(number, error);
            Thread.sleep(50);
        }
    }
}
