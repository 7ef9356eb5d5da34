// Needs JDK 8+.
import java.util.concurrent.locks.ReentrantLock;

/** Does some of everything that a JFR file tells of. */
public class Flight {
    static final class Gate {}
    static final class Parcel { long a, b, c, d; }
    static final class Refusal extends RuntimeException { static final long serialVersionUID = 1; }

    static final Gate GATE = new Gate();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;
    static volatile long total;

    static long mix(long x, int rounds) {
        for (int i = 0; i < rounds; i++)
            x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static void hot(long ms) {
        for (long end = System.nanoTime() + ms * 1000000; System.nanoTime() < end;)
            total += mix(total, 200000);
    }

    static void warm(long ms) {
        for (long end = System.nanoTime() + ms * 1000000; System.nanoTime() < end;)
            total += mix(total, 200000);
    }

    static void allocate() {
        for (int i = 0; i < 3000000; i++)
            sink = i % 100 == 0 ? new int[1000] : new Parcel();
    }

    static void refuse() {
        for (int i = 0; i < 40; i++)
            sink = new Refusal();
    }

    static void sleep(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void enter() {
        synchronized (GATE) {
            total++;
        }
        LOCK.lock();
        LOCK.unlock();
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(Flight::enter, "a waiter with a long name");
        LOCK.lock();
        synchronized (GATE) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED)
                sleep(1);
            sleep(150);
        }
        while (!LOCK.hasQueuedThreads())
            sleep(1);
        sleep(100);
        LOCK.unlock();
        waiter.join();
    }

    /** Every JDK pins a virtual thread that sleeps in a static initializer. */
    static final class Pinning {
        static {
            sleep(60);
        }
    }

    static void pin() throws ReflectiveOperationException, InterruptedException {
        Runnable task = () -> sink = new Pinning();
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
                .join();
    }

    public static void main(String[] args) throws Exception {
        hot(750);
        warm(250);
        allocate();
        refuse();
        contend();
        System.gc();
        if (args.length > 0)
            pin();
    }
}
