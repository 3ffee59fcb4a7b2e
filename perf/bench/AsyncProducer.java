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
    private static final int SENDS_PER_LOOK = 256;
    /** The step in which the JVM reports its CPU time. */
    private static final long CPU_TICK_NANOS = 10_000_000;

    private final Semaphore room = new Semaphore(WINDOW);
    private final AtomicLong stored = new AtomicLong();
    private final AtomicLong errors = new AtomicLong();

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
        byte[] body = new byte[1024];
        long cpuBefore = system.getProcessCpuTime();
        long started = System.nanoTime();
        do {
            room.acquire(SENDS_PER_LOOK);
            for (int i = 0; i < SENDS_PER_LOOK; i++) {
                producer.send(new Message(topic, "TagA", body), this);
            }
        } while (System.nanoTime() - started < seconds * 1e9);
        room.acquire(WINDOW);
        long cpuNanos = Math.max(system.getProcessCpuTime() - cpuBefore, CPU_TICK_NANOS);
        return String.format(
            Locale.ROOT,
            "{\"messages\": %d, \"errors\": %d, \"rate\": %.0f, \"wall_rate\": %.0f}",
            stored.get(),
            errors.get(),
            stored.get() * 1e9 / cpuNanos,
            stored.get() * 1e9 / (System.nanoTime() - started));
    }

    public static void main(String[] arguments) throws Exception {
        var producer = new DefaultMQProducer("async-producer");
        producer.setNamesrvAddr(arguments[0]);
        producer.setSendMsgTimeout(60_000);
        producer.start();
        try {
            String topic = arguments[1];
            producer.send(new Message(topic, new byte[1]));
            new AsyncProducer().run(producer, topic, Double.parseDouble(arguments[2]));
            for (int runs = Integer.parseInt(arguments[4]); runs > 0; runs--) {
                System.out.println(
                    new AsyncProducer().run(producer, topic, Double.parseDouble(arguments[3])));
            }
        } finally {
            producer.shutdown();
        }
    }
}
