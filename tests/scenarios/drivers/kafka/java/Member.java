import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A consumer in a group, which polls on a thread of its own. */
final class Member implements ConsumerRebalanceListener {
    private final List<Map<String, Object>> events = new ArrayList<>();
    private final CompletableFuture<Void> polling;
    private volatile boolean closing;

    Member(Request request) {
        polling = CompletableFuture.runAsync(() -> poll(request), job -> new Thread(job).start());
    }

    private void poll(Request request) {
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(request.settings(), bytes, bytes)) {
            consumer.subscribe(List.of(request.topic), this);
            while (!closing) {
                consumer.poll(Duration.ofMillis(100)).forEach(got -> note("record", Item.of(got)));
            }
        }
    }

    private synchronized void note(String kind, Object what) {
        events.add(Map.of(kind, what));
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        note("assigned", partitions.stream().map(TopicPartition::partition).toList());
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        note("revoked", partitions.stream().map(TopicPartition::partition).toList());
    }

    synchronized List<Map<String, Object>> take() {
        polling.getNow(null);
        var taken = List.copyOf(events);
        events.clear();
        return taken;
    }

    void close() {
        closing = true;
        polling.join();
    }
}
