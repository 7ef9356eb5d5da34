import com.ibm.perfutil.Trace;

/**
 * Traces one call of a compiled method, which takes a null-check fault and stops at safepoints.
 * The arguments are "current" or "thread", and how many times to do so. Run it with -Xbatch.
 */
public class TracedRequest {
    static final class Box { int value = 1; }

    static volatile boolean entered;
    static volatile long rounds = 3;

    static int read(Box box) {
        return box.value;
    }

    /** The collector can only run once this loop has stopped at its poll. */
    static int request(Box box) {
        int sum = 0;
        for (long i = 0; i < rounds; i++) {
            entered = true;
            sum |= box.value;
        }
        return sum;
    }

    static int serve(Box box, Box missing) {
        int result = request(box);
        try {
            return read(missing);
        } catch (NullPointerException expected) {
            return result + 100;
        }
    }

    static Thread startCollector() {
        entered = false;
        rounds = Long.MAX_VALUE;
        Thread collector = new Thread(() -> {
            while (!entered)
                Thread.yield();
            System.gc();
            rounds = 3;
        });
        collector.start();
        return collector;
    }

    static void check(int result) {
        if (result != Trace.SUCCESS)
            throw new IllegalStateException(Trace.lastError());
    }

    public static void main(String[] args) throws InterruptedException {
        Box box = new Box();
        for (int i = 0; i < 20_000; i++) {
            read(box);
            request(box);
        }
        check(Trace.SwtraceInit(64 << 20));
        check(Trace.ItraceInit());
        if (Trace.ItraceEnableList(null, 1) == 0 || Trace.ItraceEnableList(new int[1], 2) == 0)
            throw new IllegalStateException("a bad list was taken");
        check(args[0].equals("thread") ? Trace.ItraceEnableThread() : Trace.ItraceEnableCurrent());
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            Thread collector = startCollector();
            check(Trace.ItraceOn());
            int result = serve(box, null);
            check(Trace.ItraceOff());
            collector.join();
            System.out.println(result);
        }
        check(Trace.SwtraceWriteBufferToFile());
        check(Trace.ItraceTerminate());
        check(Trace.SwtraceTerminate());
    }
}
