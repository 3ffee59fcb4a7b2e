import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** The arguments, messages and output of a steady client, which __init__.py describes. */
final class Journal {
    final String servers;
    final String sendTopic;
    final String readTopic;
    final String group;
    final Map<String, String> settings = new HashMap<>();

    private final long pauseMillis;
    private final AtomicLong numbers = new AtomicLong();

    Journal(String[] arguments) {
        servers = arguments[0];
        sendTopic = arguments[1];
        readTopic = arguments[2];
        group = arguments[3];
        pauseMillis = Long.parseLong(arguments[4]);
        for (String setting : Arrays.copyOfRange(arguments, 5, arguments.length)) {
            String[] pair = setting.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
    }

    /** Pauses, and then gives the number of the next message, or -1 if there are to be no more. */
    long next() throws InterruptedException {
        Thread.sleep(pauseMillis);
        return Files.exists(Path.of("stop")) ? -1 : numbers.getAndIncrement();
    }

    /** Mostly small, and now and then several disk blocks long. */
    static byte[] body(long number) {
        int filler = (int) (number * 7919 % (number % 97 == 0 ? 30_000 : 300));
        return (number + " " + "x".repeat(filler)).getBytes(StandardCharsets.US_ASCII);
    }

    static void sent(long number, int queue, long offset) {
        print("sent " + number, queue, offset);
    }

    static void got(byte[] body, int queue, long offset) {
        print("got " + new String(body, StandardCharsets.US_ASCII).split(" ")[0], queue, offset);
    }

    static void failed(long number, Throwable error) {
        print("failed " + number, -1, -1);
        System.err.println(number + ": " + error);
    }

    private static void print(String start, int queue, long offset) {
        System.out.println(start + " " + queue + " " + offset + " " + System.nanoTime() / 1000000);
    }
}
