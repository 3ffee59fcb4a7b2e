import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Locale;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;

/** Does on the Java client what perf/producer/main.c does, with the same arguments and output. */
public final class AsyncProducer implements SendCallback {
    private static final int WINDOW = 4096;
    private static final int WINDOW_BYTES = 32 << 20;
    private static final int SENDS_PER_LOOK = 256;
    /** The step in which the JVM reports its CPU time. */
    private static final long CPU_TICK_NANOS = 10_000_000;

    private final byte[] body;
    private final int window;
    private final Semaphore room;
    private final AtomicLong stored = new AtomicLong();
    private final AtomicLong errors = new AtomicLong();

    private AsyncProducer(int bodyBytes) {
        body = new byte[bodyBytes];
        window = Math.min(WINDOW, WINDOW_BYTES / bodyBytes);
        room = new Semaphore(window);
    }

    @Override
    public void onSuccess(SendResult result) {
        stored.incrementAndGet();
        room.release();
    }

    @Override
    public void onException(Throwable error) {
        errors.incrementAndGet();
        room.release();
    }

    private String run(DefaultMQProducer producer, String topic, double seconds) throws Exception {
        var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long cpuBefore = system.getProcessCpuTime();
        long started = System.nanoTime();
        do {
            room.acquire(SENDS_PER_LOOK);
            for (int i = 0; i < SENDS_PER_LOOK; i++) {
                producer.send(new Message(topic, "TagA", body), this);
            }
        } while (System.nanoTime() - started < seconds * 1e9);
        room.acquire(window);
        long cpuNanos = Math.max(system.getProcessCpuTime() - cpuBefore, CPU_TICK_NANOS);
        return String.format(
            Locale.ROOT,
            "{\"messages\": %d, \"errors\": %d, \"size\": %d, \"rate\": %.0f}",
            stored.get(),
            errors.get(),
            body.length,
            stored.get() * 1e9 / cpuNanos);
    }

    public static void main(String[] arguments) throws Exception {
        var producer = new DefaultMQProducer("async-producer");
        producer.setNamesrvAddr(arguments[0]);
        producer.setSendMsgTimeout(60_000);
        // Like libramjet, and cheaper for it.
        producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
        producer.start();
        try {
            String topic = arguments[1];
            producer.send(new Message(topic, new byte[1]));
            double seconds = Double.parseDouble(arguments[2]);
            for (int at = 4; at < arguments.length; at += 2) {
                int size = Integer.parseInt(arguments[at]);
                new AsyncProducer(size).run(producer, topic, Double.parseDouble(arguments[at + 1]));
                for (int runs = Integer.parseInt(arguments[3]); runs > 0; runs--) {
                    System.out.println(new AsyncProducer(size).run(producer, topic, seconds));
                }
            }
        } finally {
            producer.shutdown();
        }
    }
}
