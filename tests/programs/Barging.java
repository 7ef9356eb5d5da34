// Needs JDK 8+.
import java.util.concurrent.CountDownLatch;

/** Holds that wait() interrupts. Each outer monitor is held about as long as its inner one. */
public class Barging {
    static final class Bell {}
    static final class InBell {}
    static final class Desk {}
    static final class InDesk {}

    static final Object BELL = new Bell(), IN_BELL = new InBell();
    static final Object DESK = new Desk(), IN_DESK = new InDesk();
    static final CountDownLatch ready = new CountDownLatch(2);

    interface Work {
        void run() throws InterruptedException;
    }

    static Thread start(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void hold(Object monitor, long ms) throws InterruptedException {
        synchronized (monitor) {
            Thread.sleep(ms);
        }
    }

    static void listen() throws InterruptedException {
        synchronized (BELL) {
            ready.countDown();
            BELL.wait();
        }
    }

    // It never leaves its block.
    static void serve() throws InterruptedException {
        synchronized (DESK) {
            hold(IN_DESK, 20);
            ready.countDown();
            while (true)
                DESK.wait();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        long ms = Long.parseLong(args[0]);
        Thread listener = start(Barging::listen);
        start(Barging::serve);
        ready.await();
        hold(DESK, 0);
        // The monitor is taken back before the listener, who has been woken, can get it.
        for (int i = 0; i < 4; i++) {
            synchronized (BELL) {
                BELL.notify();
                hold(IN_BELL, i == 0 ? 0 : ms);
            }
        }
        listener.join();
    }
}
