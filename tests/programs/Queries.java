import com.ibm.perfutil.PerfUtil;
import com.ibm.perfutil.Trace;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.StringJoiner;

// Queries PID: prints the answers as JSON, then checks per-thread time. Needs JDK 8+.
public class Queries {
    static void check(boolean holds) {
        if (!holds)
            throw new AssertionError(PerfUtil.lastError());
    }

    public static void main(String[] args) throws Exception {
        StringJoiner answers = new StringJoiner(",", "{", "}");
        for (Method query : PerfUtil.class.getDeclaredMethods()) {
            if (query.getReturnType() != boolean.class)
                continue;
            Object answer = query.getParameterCount() == 0
                                    ? query.invoke(null)
                                    : query.invoke(null, Integer.parseInt(args[0]));
            answers.add("\"" + query.getName() + "\":" + answer);
        }
        answers.add(String.format(
                "\"GetSystemAddressRangeStart\":\"0x%x\"", PerfUtil.GetSystemAddressRangeStart()));
        System.out.println(answers);

        check(PerfUtil.PttInit(new String[] {"nonsense"}, 0) == Trace.ERROR_INVALID_ARGUMENT);
        check(PerfUtil.lastError().contains("'nonsense'"));
        check(PerfUtil.PttInit(new String[] {"cs", null}, 0) == Trace.ERROR_INVALID_ARGUMENT);
        check(PerfUtil.PttInit(new String[9], 0) == Trace.ERROR_INVALID_ARGUMENT);
        check(PerfUtil.PttInit(new String[] {"faults", "cs"}, 0) == Trace.SUCCESS);
        check(PerfUtil.IsPttActiveForCurrentProcess());

        long[] values = new long[2];
        long before = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        Thread.sleep(50);
        long time = PerfUtil.PttGetThreadTime();
        check(time >= before
                && time <= ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 1000000);
        check(PerfUtil.PttGetThreadMetrics(values) == Trace.SUCCESS && values[1] > 0);
        check(PerfUtil.PttGetThreadMetrics(new long[1]) == Trace.ERROR_INVALID_ARGUMENT);
        check(PerfUtil.PttGetThreadMetrics(null) == Trace.ERROR_INVALID_ARGUMENT);
        check(PerfUtil.PttTerminate() == Trace.SUCCESS);
    }
}
