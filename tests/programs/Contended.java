import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Allocates and fights for two locks until its input ends. */
public class Contended {
    static final class Gate {}

    static final Gate GATE = new Gate();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;

    static void hold() {
        sink = new byte[20_000];
        LockSupport.parkNanos(2_000_000);
    }

    static void viaMonitor() {
        synchronized (GATE) {
            hold();
        }
    }

    static void viaReentrant() {
        LOCK.lock();
        try {
            hold();
        } finally {
            LOCK.unlock();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 4; i++) {
            Runnable step = i < 2 ? Contended::viaMonitor : Contended::viaReentrant;
            Thread thread = new Thread(() -> {
                while (true) {
                    step.run();
                    LockSupport.parkNanos(200_000);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready " + ProcessHandle.current().pid());
        System.in.read();
    }
}
