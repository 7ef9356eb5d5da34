// HookCost COUNT: prints the CPU time of a hook in nanoseconds, and the number that failed.
import com.ibm.perfutil.Trace;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class HookCost {
    static final int BATCH = 1000;

    static int writeBatch() {
        int failures = 0;
        for (int i = 0; i < BATCH; i++)
            failures += Trace.SwtraceTraceHookInt(200, 1, i) == Trace.SUCCESS ? 0 : 1;
        return failures;
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        int count = Integer.parseInt(args[0]), failures = 0;
        for (int i = 0; i < 5000; i++)
            writeBatch();

        long start = threads.getCurrentThreadCpuTime();
        for (int i = 0; i < count; i += BATCH)
            failures += writeBatch();
        double each = (double) (threads.getCurrentThreadCpuTime() - start) / count;
        System.out.println(each + " " + failures);
    }
}
