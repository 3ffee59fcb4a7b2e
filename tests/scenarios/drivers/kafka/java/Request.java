import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The arguments of any operation. What is left out keeps the client's default. */
final class Request {
    String op;
    String name;
    String broker;
    String topic;
    String codec;
    String group;
    String instance;
    boolean cooperative;
    List<Item> records;
    String authority;
    String mechanism;
    List<String> account;

    Map<String, Object> settings() {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", broker);
        settings.put("compression.type", codec);
        settings.put("group.id", group);
        settings.put("group.instance.id", instance);
        if (group != null) {
            settings.put("auto.offset.reset", "earliest");
        }
        if (cooperative) {
            settings.put("partition.assignment.strategy",
                "org.apache.kafka.clients.consumer.CooperativeStickyAssignor");
        }
        if (authority != null) {
            settings.put("security.protocol", "SSL");
            settings.put("ssl.truststore.type", "PEM");
            settings.put("ssl.truststore.location", authority);
        }
        if (mechanism != null) {
            String module = mechanism.equals("PLAIN") ? "plain.Plain" : "scram.Scram";
            settings.put("security.protocol", authority != null ? "SASL_SSL" : "SASL_PLAINTEXT");
            settings.put("sasl.mechanism", mechanism);
            settings.put("sasl.jaas.config", String.format(
                "org.apache.kafka.common.security.%sLoginModule required username=\"%s\" "
                    + "password=\"%s\";", module, account.get(0), account.get(1)));
        }
        settings.values().removeIf(value -> value == null);
        return settings;
    }
}
