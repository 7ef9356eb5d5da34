// Prints "ready PID", and works in one thread and waits in another until its input ends.
// Needs JDK 8+.
import java.io.IOException;
import java.lang.management.ManagementFactory;

public class Server {
    static volatile long sink;

    static void serve() {
        for (long x = 1;; sink = x)
            for (int i = 0; i < 10_000; i++)
                x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L;
    }

    static void awaitEnd() throws IOException {
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        while (System.in.read() >= 0) {
        }
    }

    public static void main(String[] args) throws IOException {
        Thread thread = new Thread(Server::serve, "serve");
        thread.setDaemon(true);
        thread.start();
        awaitEnd();
    }
}
