// Calls a tiny method, and prints the nanoseconds of CPU time that a call takes at best. A second
// argument is the most calls a second.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.locks.LockSupport;

public class TinyCalls {
    static long state = 1;

    static long tiny(long x) {
        return (x ^ x >>> 29) * 0x9E3779B97F4A7C15L + 1;
    }

    static void batch(int calls) {
        long x = state;
        for (int i = 0; i < calls; i++)
            x = tiny(x);
        state = x;
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        int calls = 20_000;
        double best = Double.MAX_VALUE;
        while (System.nanoTime() < end) {
            long start = threads.getCurrentThreadCpuTime();
            batch(calls);
            long took = threads.getCurrentThreadCpuTime() - start;
            if (took > 0)
                best = Math.min(best, took / (double) calls);
            if (args.length > 1)
                LockSupport.parkNanos(calls * 1_000_000_000L / Long.parseLong(args[1]) - took);
        }
        System.out.println(best);
    }
}
