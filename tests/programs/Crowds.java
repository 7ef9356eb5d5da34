import java.util.concurrent.locks.LockSupport;

/**
 * With a number, starts so many threads that each call wait() once. Without, allocates and fights
 * for a monitor behind CallsOnDemand.
 */
public class Crowds {
    static final Object GATE = new Object();
    static volatile Object sink;

    static void waitOnce() {
        Object bell = new Object();
        Thread.currentThread().interrupt();
        synchronized (bell) {
            try {
                bell.wait();
            } catch (InterruptedException expected) {
                return;
            }
        }
    }

    static void step() {
        for (int i = 0; i < 200; i++)
            sink = new byte[16];
        synchronized (GATE) {
            LockSupport.parkNanos(100_000);
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            Thread[] threads = new Thread[Integer.parseInt(args[0])];
            for (int i = 0; i < threads.length; i++) {
                threads[i] = new Thread(Crowds::waitOnce, "brief");
                threads[i].start();
            }
            for (Thread thread : threads)
                thread.join();
            return;
        }
        for (int i = 0; i < 4; i++) {
            Thread thread = new Thread(() -> {
                while (true)
                    step();
            });
            thread.setDaemon(true);
            thread.start();
        }
        CallsOnDemand.main(args);
    }
}
