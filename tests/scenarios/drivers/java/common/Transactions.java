import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Starts a transactional producer and sends each body. A body's first word is the outcome of its
 * local transaction, and its second the answer to a check.
 */
final class Transactions extends Session.Start implements TransactionListener {
    String topic;
    List<String> bodies;

    @Override
    public Object run(Session session) throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(group, session);
        configure(producer);
        producer.setSendMsgTimeout(Session.TIMEOUT_MILLIS);
        producer.setTransactionListener(this);
        producer.start();
        session.add(name, producer, producer::shutdown);
        for (String body : bodies) {
            Message message = new Message(topic, body.getBytes(StandardCharsets.UTF_8));
            SendStatus status = producer.sendMessageInTransaction(message, null).getSendStatus();
            if (status != SendStatus.SEND_OK) {
                throw new IllegalStateException(status.name());
            }
        }
        return null;
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        return outcome(message, 0);
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return outcome(message, 1);
    }

    private static LocalTransactionState outcome(Message message, int word) {
        return switch (new String(message.getBody(), StandardCharsets.UTF_8).split(" ")[word]) {
            case "commit" -> LocalTransactionState.COMMIT_MESSAGE;
            case "rollback" -> LocalTransactionState.ROLLBACK_MESSAGE;
            default -> LocalTransactionState.UNKNOW;
        };
    }
}
