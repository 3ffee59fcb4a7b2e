import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Lets the scenarios call kafka-clients; support/kafka_app.py describes the operations. */
public final class Driver {
    private static final Gson JSON = new GsonBuilder().serializeNulls().create();

    private final Map<String, Member> members = new HashMap<>();

    private Driver() {}

    public static void main(String[] host) throws IOException {
        try (ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName(host[0]))) {
            System.out.printf("Listening on port %d.%n", server.getLocalPort());
            while (true) {
                Socket socket = server.accept();
                new Thread(() -> new Driver().serve(socket)).start();
            }
        }
    }

    private void serve(Socket socket) {
        try (socket) {
            var in = new BufferedReader(
                new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
            var out = new PrintStream(socket.getOutputStream(), true, StandardCharsets.UTF_8);
            for (String line; (line = in.readLine()) != null; ) {
                out.println(JSON.toJson(answer(JSON.fromJson(line, Request.class))));
            }
        } catch (IOException error) {
            error.printStackTrace();
        } finally {
            members.values().forEach(Member::close);
        }
    }

    private Map<String, Object> answer(Request request) {
        try {
            return Map.of("result", perform(request));
        } catch (Exception error) {
            error.printStackTrace();
            return Map.of("error", error.toString());
        }
    }

    private Object perform(Request request) throws Exception {
        switch (request.op) {
            case "produce" -> {
                return produce(request);
            }
            case "take" -> {
                return members.get(request.name).take();
            }
            case "consumer" -> members.put(request.name, new Member(request));
            case "close" -> members.remove(request.name).close();
            default -> throw new IllegalArgumentException("no operation " + request.op);
        }
        return true;
    }

    private static List<List<Long>> produce(Request request) throws Exception {
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(request.settings(), bytes, bytes)) {
            List<Future<RecordMetadata>> sends = new ArrayList<>();
            for (Item item : request.records) {
                sends.add(producer.send(item.toRecord(request.topic)));
            }
            List<List<Long>> places = new ArrayList<>();
            for (Future<RecordMetadata> send : sends) {
                places.add(List.of((long) send.get().partition(), send.get().offset()));
            }
            return places;
        }
    }
}
