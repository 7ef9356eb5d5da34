import java.util.concurrent.locks.ReentrantLock;

/** A fixed amount of allocating, or of fighting for locks, 50 frames deep. Prints its seconds. */
public class EventLoad {
    static final Object[] RING = new Object[64];
    static final Object GATE = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;

    static void allocate(long rounds) {
        for (long i = 0; i < rounds * 30_000; i++)
            RING[(int) i & 63] = new byte[112];
    }

    static void hold() {
        for (int i = 0; i < 2000; i++)
            sink = sink * 31 + i;
    }

    static void fight(long rounds) {
        for (long i = 0; i < rounds * 5; i++) {
            synchronized (GATE) {
                hold();
            }
            LOCK.lock();
            try {
                hold();
            } finally {
                LOCK.unlock();
            }
        }
    }

    static void descend(int depth, Runnable work) {
        if (depth > 0)
            descend(depth - 1, work);
        else
            work.run();
    }

    public static void main(String[] args) throws InterruptedException {
        boolean locks = args[0].equals("lock");
        long rounds = Long.parseLong(args[1]), start = System.nanoTime();
        Runnable work = locks ? () -> fight(rounds) : () -> allocate(rounds);
        Thread[] threads = new Thread[locks ? 4 : 1];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> descend(50, work));
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.out.println("seconds " + (System.nanoTime() - start) / 1e9);
    }
}
