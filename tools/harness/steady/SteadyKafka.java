import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A steady client on Kafka's producer, which is idempotent by default, and a group's member. */
public final class SteadyKafka {
    private SteadyKafka() {}

    public static void main(String[] arguments) throws Exception {
        Journal journal = new Journal(arguments);
        Map<String, Object> settings = new HashMap<>(journal.settings);
        settings.put("bootstrap.servers", journal.servers);
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        new Thread(() -> read(journal, new HashMap<>(settings))).start();

        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
            int partitions = producer.partitionsFor(journal.sendTopic).size();
            for (long next; (next = journal.next()) >= 0; ) {
                long number = next;
                var record = new ProducerRecord<byte[], byte[]>(
                    journal.sendTopic, (int) (number % partitions), null, Journal.body(number));
                producer.send(record, (place, error) -> {
                    if (error == null) {
                        Journal.sent(number, place.partition(), place.offset());
                    } else {
                        Journal.failed(number, error);
                    }
                });
            }
        }
        System.out.println("done");
    }

    private static void read(Journal journal, Map<String, Object> settings) {
        settings.put("group.id", journal.group);
        settings.put("auto.offset.reset", "earliest");
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(journal.readTopic));
            while (true) {
                consumer.poll(Duration.ofSeconds(1))
                    .forEach(got -> Journal.got(got.value(), got.partition(), got.offset()));
            }
        }
    }
}
