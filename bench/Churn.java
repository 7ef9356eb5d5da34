// A service that is busy for a given share of one CPU, while its threads, classes and child
// processes come and go. It prints "ready PID", and works until its input ends.
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.TreeMap;
import java.util.function.LongUnaryOperator;

public class Churn {
    private static final String TEMPLATE = "Churn$Copy000000";
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static volatile long sink;

    public static class Copy000000 implements LongUnaryOperator {
        @Override
        public long applyAsLong(long seed) {
            TreeMap<Long, String> map = new TreeMap<>();
            for (int i = 0; i < 100; i++)
                map.put(seed = seed * 6364136223846793005L + 1, Long.toString(seed));
            return map.firstKey();
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator copy(String code, int number) throws ReflectiveOperationException {
            String name = TEMPLATE.replace("000000", String.format("%06d", number % 1000000));
            byte[] bytes = code.replace(TEMPLATE, name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> copy = defineClass(name, bytes, 0, bytes.length);
            return (LongUnaryOperator) copy.getConstructor().newInstance();
        }
    }

    static void serve(LongUnaryOperator handler, int depth, long cpuNanos) {
        if (depth > 0)
            serve(handler, depth - 1, cpuNanos);
        while (THREADS.getCurrentThreadCpuTime() < cpuNanos)
            for (int i = 0; i < 20; i++)
                sink = handler.applyAsLong(sink);
    }

    static void exitWithInput() {
        try {
            System.in.readAllBytes();
            System.exit(0);
        } catch (IOException e) {
            System.exit(1);
        }
    }

    /** A new class and thread 20 times a second, and a new process 5 times. */
    public static void main(String[] args) throws Exception {
        long cpuNanos = (long) (Double.parseDouble(args[0]) * 50e6);
        String code =
                new String(Churn.class.getResourceAsStream(TEMPLATE + ".class").readAllBytes(),
                        StandardCharsets.ISO_8859_1);
        new Thread(Churn::exitWithInput).start();
        System.out.println("ready " + ProcessHandle.current().pid());
        for (int i = 1;; i++) {
            LongUnaryOperator handler = new Loader().copy(code, i);
            int depth = 20 + i % 40;
            new Thread(() -> serve(handler, depth, cpuNanos), "request-" + i).start();
            if (i % 4 == 0)
                new ProcessBuilder("sh", "-c", "ls -lR /usr/include/linux | cksum >/dev/null")
                        .inheritIO()
                        .start();
            if (i % 400 == 0)
                System.gc();
            Thread.sleep(50);
        }
    }
}
