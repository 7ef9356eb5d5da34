// Needs JDK 8+
import java.lang.management.ManagementFactory;
import java.util.concurrent.FutureTask;

/**
 * TracedCalls [COUNT | threads]: makes orders, of which every tenth fails; or goes on until its
 * input ends.
 */
public class TracedCalls {
    static final RuntimeException REFUSED = new IllegalStateException();
    static volatile long sink;

    static long price(String what) {
        long hash = sink;
        for (int i = 0; i < 300; i++)
            hash = hash * 31 + what.length();
        return hash;
    }

    static void order(int number) {
        sink = price("basket") + price("item " + number);
        if (number % 10 == 0)
            throw REFUSED;
    }

    static void tryOrder(int number) {
        try {
            order(number);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static Object load() throws InterruptedException {
        Thread.sleep(10);
        return null;
    }

    static void descend(int depth) throws Exception {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        FutureTask<Object> work = new FutureTask<>(TracedCalls::load);
        new Thread(work).start();
        work.get();
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0 && args[0].equals("threads")) {
            for (int i = 0; i < 200; i++)
                descend(2);
            return;
        }
        if (args.length > 0) {
            for (int i = 0; i < Integer.parseInt(args[0]); i++)
                tryOrder(i);
            return;
        }
        Thread thread = new Thread(() -> {
            for (int i = 0;; i++)
                tryOrder(i);
        });
        thread.setDaemon(true);
        thread.start();
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        sink = System.in.read();
    }
}
