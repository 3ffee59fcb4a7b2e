import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs the entry points of Kafka's programs many times in one JVM. Each connection sends a line of
 * a class and its arguments, separated by tabs, and then the standard input. It gets back all that
 * the program prints, and a last line with the exit status.
 */
public final class Tools {
    private static volatile Exited firstExit;

    private Tools() {}

    private static final class Exited extends Error {
        private static final long serialVersionUID = 1;
        private final int status;

        Exited(int status) {
            super(null, null, false, false);
            this.status = status;
        }
    }

    /** Some programs catch what this throws, and then exit again with another status. */
    private static void exit(int status, String message) {
        firstExit = firstExit != null ? firstExit : new Exited(status);
        throw firstExit;
    }

    public static void main(String[] host) throws IOException {
        Exit.setExitProcedure(Tools::exit);
        Exit.setHaltProcedure(Tools::exit);
        Exit.setShutdownHookAdder((name, hook) -> { });
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getByName(host[0]))) {
            System.out.printf("Listening on port %d.%n", server.getLocalPort());
            while (true) {
                try (Socket socket = server.accept()) {
                    serve(socket);
                }
            }
        }
    }

    private static void serve(Socket socket) throws IOException {
        String[] parts = new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8)
            .split("\n", 2);
        var out = new PrintStream(socket.getOutputStream(), true, StandardCharsets.UTF_8) {
            @Override
            public void close() {
                flush();
            }
        };
        System.setIn(new ByteArrayInputStream(parts[1].getBytes(StandardCharsets.UTF_8)));
        System.setOut(out);
        System.setErr(out);
        out.printf("%n%d", run(parts[0].split("\t")));
        out.flush();
    }

    private static int run(String[] words) {
        firstExit = null;
        try {
            Object arguments = Arrays.copyOfRange(words, 1, words.length);
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
        } catch (ReflectiveOperationException error) {
            if (firstExit == null) {
                error.printStackTrace();
                return 1;
            }
        }
        return firstExit == null ? 0 : firstExit.status;
    }
}
