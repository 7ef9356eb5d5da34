import java.util.concurrent.locks.LockSupport;

/** Ends while one thread holds a monitor, one is blocked on it, and one is in wait() on another. */
public class StuckLocks {
    static final class Held {}
    static final class Awaited {}

    static final Held HELD = new Held();
    static final Awaited AWAITED = new Awaited();

    static void hold() {
        synchronized (HELD) {
            while (true)
                LockSupport.park();
        }
    }

    static void await() {
        synchronized (AWAITED) {
            try {
                AWAITED.wait();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void start(Runnable work, Thread.State until) throws InterruptedException {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() != until)
            Thread.sleep(1);
    }

    public static void main(String[] args) throws InterruptedException {
        start(StuckLocks::hold, Thread.State.WAITING);
        start(StuckLocks::hold, Thread.State.BLOCKED);
        start(StuckLocks::await, Thread.State.WAITING);
        Thread.sleep(1500); // the blocked one may still be sending its stack
    }
}
