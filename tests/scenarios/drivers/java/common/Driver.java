import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializer;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Collections;
import java.util.Map;

/**
 * Lets the scenarios call the Java client; support/driver.py describes the protocol.
 *
 * <p>An operation is a class named in {@link #OPERATIONS} whose fields are its arguments.
 */
public final class Driver {
    interface Operation {
        Object run(Session session) throws Exception;
    }

    private static final Map<String, Class<? extends Operation>> OPERATIONS = Map.ofEntries(
        Map.entry("producer", Producers.Start.class),
        Map.entry("send", Producers.Send.class),
        Map.entry("transactions", Transactions.class),
        Map.entry("responder", Exchanges.StartResponder.class),
        Map.entry("request", Exchanges.Request.class),
        Map.entry("send_and_recall", Exchanges.SendAndRecall.class),
        Map.entry("push_consumer", Consumers.StartPush.class),
        Map.entry("pull_consumer", Consumers.StartPull.class),
        Map.entry("take", Consumers.Take.class),
        Map.entry("seek", Consumers.Seek.class),
        Map.entry("create_topic", Admin.CreateTopic.class),
        Map.entry("queue_bounds", Admin.QueueBounds.class),
        Map.entry("offset_at", Admin.OffsetAt.class),
        Map.entry("find", LookUps.Find.class),
        Map.entry("traced_producer", LookUps.StartTraced.class),
        Map.entry("requests", Session.Requests.class),
        Map.entry("close", Session.Close.class));

    private static final JsonSerializer<byte[]> TO_BASE64 =
        (bytes, type, context) -> new JsonPrimitive(Base64.getEncoder().encodeToString(bytes));
    private static final JsonDeserializer<byte[]> FROM_BASE64 =
        (json, type, context) -> Base64.getDecoder().decode(json.getAsString());
    private static final Gson GSON = new GsonBuilder()
        .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
        .registerTypeAdapter(byte[].class, TO_BASE64)
        .registerTypeAdapter(byte[].class, FROM_BASE64)
        .serializeNulls()
        .create();

    private Driver() {}

    public static void main(String[] arguments) throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 64, InetAddress.getByName(arguments[0]))) {
            System.out.println("listening on port " + listener.getLocalPort() + ".");
            while (true) {
                Socket socket = listener.accept();
                new Thread(() -> serve(socket)).start();
            }
        }
    }

    private static void serve(Socket socket) {
        try (socket; Session session = new Session()) {
            var lines = new BufferedReader(
                new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                String reply = GSON.toJson(answer(session, line)) + "\n";
                socket.getOutputStream().write(reply.getBytes(StandardCharsets.UTF_8));
            }
        } catch (IOException error) {
            error.printStackTrace();
        }
    }

    private static Map<String, Object> answer(Session session, String line) {
        try {
            JsonObject request = GSON.fromJson(line, JsonObject.class);
            Class<? extends Operation> operation = OPERATIONS.get(request.get("op").getAsString());
            if (operation == null) {
                return Map.of("error", "no operation " + request.get("op"));
            }
            if (request.has("account")) {
                session.signAs(GSON.fromJson(request.get("account"), String[].class));
            }
            Object result = GSON.fromJson(request, operation).run(session);
            return Collections.singletonMap("result", result);
        } catch (Exception error) {
            StringWriter trace = new StringWriter();
            error.printStackTrace(new PrintWriter(trace));
            return Map.of("error", trace.toString());
        }
    }
}
