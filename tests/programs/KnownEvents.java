// Needs JDK 8+.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Makes known numbers of objects, acquisitions, waits and collections. */
public class KnownEvents {
    static final class Kept {}
    static final class Dropped {}
    static final class Nested {}
    static final class Bell {}
    static final class Loaded {}

    static final Object[] kept = new Object[300];
    static final Nested NESTED = new Nested();
    static final Bell BELL = new Bell();
    static volatile Object sink;

    static void keep() {
        for (int i = 0; i < kept.length; i++)
            kept[i] = new Kept();
    }

    static void drop() {
        for (int i = 0; i < 700; i++)
            sink = new Dropped();
        for (int i = 0; i < 30; i++)
            sink = new char[i % 3 == 0 ? 1000 : 8];
        sink = null;
    }

    static synchronized void fail() {
        throw new IllegalStateException();
    }

    synchronized int twice(boolean again) {
        return again ? twice(false) + 1 : 1;
    }

    static void lock(KnownEvents self) {
        synchronized (NESTED) {
            synchronized (NESTED) {
                self.twice(true);
            }
        }
        try {
            synchronized (NESTED) {
                fail();
            }
        } catch (IllegalStateException expected) {
            sink = null;
        }
    }

    static void listen() throws InterruptedException {
        for (int i = 0; i < 12; i++) {
            synchronized (BELL) {
                BELL.wait(20);
            }
        }
    }

    static void load() {
        sink = new Loaded();
    }

    public static void main(String[] args) throws Exception {
        ExecutorService idlePool = Executors.newSingleThreadExecutor();
        idlePool.submit(KnownEvents::load).get();
        keep();
        drop();
        KnownEvents self = new KnownEvents();
        for (int i = args.length > 0 ? Integer.parseInt(args[0]) : 10; i > 0; i--)
            lock(self);
        for (int i = 0; i < 3; i++)
            System.gc();
        listen();
        idlePool.shutdown();
    }
}
