import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

// What the Java programs under test share. Needs JDK 8+.
public class Work {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long cpuMillis() {
        return THREADS.getCurrentThreadCpuTime() / 1_000_000;
    }

    // Repeats the step for that much CPU time, and prints it as the time of the frame.
    static void repeat(String frame, long millis, Runnable step) {
        long start = cpuMillis();
        while (cpuMillis() - start < millis)
            step.run();
        System.out.println("truth cpu_ms:" + frame + " " + (cpuMillis() - start));
    }

    public static void compute() {
        long x = 1;
        for (int i = 0; i < 100_000; i++)
            x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L;
        sink = x;
    }
}
