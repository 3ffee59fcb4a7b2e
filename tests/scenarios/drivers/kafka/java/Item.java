import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;

/** A record as it travels between the scenario and the driver. */
final class Item {
    String key;
    String value;
    List<List<String>> headers = new ArrayList<>();
    Long time;
    Integer partition;
    long offset;

    static Item of(ConsumerRecord<byte[], byte[]> record) {
        Item item = new Item();
        item.key = encode(record.key());
        item.value = encode(record.value());
        for (Header header : record.headers()) {
            item.headers.add(Arrays.asList(header.key(), encode(header.value())));
        }
        item.time = record.timestamp();
        item.partition = record.partition();
        item.offset = record.offset();
        return item;
    }

    ProducerRecord<byte[], byte[]> toRecord(String topic) {
        var record = new ProducerRecord<>(topic, partition, time, decode(key), decode(value));
        headers.forEach(header -> record.headers().add(header.get(0), decode(header.get(1))));
        return record;
    }

    private static String encode(byte[] bytes) {
        return bytes == null ? null : Base64.getEncoder().encodeToString(bytes);
    }

    private static byte[] decode(String text) {
        return text == null ? null : Base64.getDecoder().decode(text);
    }
}
