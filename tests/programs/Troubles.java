import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.Deflater;

/** Troubles NAME SECONDS: has the one problem of that name, for so long or until its input ends. */
public class Troubles {
    static final MutableCallSite TARIFF =
            new MutableCallSite(MethodHandles.constant(long.class, 1L));
    static final MethodHandle RATE = TARIFF.dynamicInvoker();
    static final ReentrantLock ACCOUNT = new ReentrantLock();
    static final Object LEDGER = new Object(), SHELF = new Object();
    static final List<byte[]> SESSIONS = new ArrayList<>();
    static final Object[] RECENT = new Object[400_000];
    static volatile long sink;
    static int place;
    /** Keeps a timed run going on a slow machine. */
    static CountDownLatch leastRounds = new CountDownLatch(0);

    interface Step {
        void run() throws Throwable;
    }

    static void repeat(Step step) {
        Thread thread = new Thread(() -> {
            try {
                for (;;)
                    step.run();
            } catch (Throwable failure) {
                throw new IllegalStateException(failure);
            }
        }, "trouble-with-a-long-name-\u00e4\u20ac");
        thread.setDaemon(true);
        thread.start();
    }

    static void sleep(int ms) {
        LockSupport.parkNanos(ms * 1_000_000L);
    }

    static void digest(int steps) {
        long hash = sink;
        for (int i = 0; i < steps; i++)
            hash = (hash ^ hash >>> 5) * 33 + i;
        sink = hash;
    }

    static void churn(int count, int kept, int size) {
        for (int i = 0; i < count; i++)
            RECENT[place = (place + 1) % kept] = new byte[size];
    }

    static void bill() throws Throwable {
        for (int i = 0; i < 3000; i++)
            sink += (long) RATE.invokeExact() * Long.toHexString(i).length();
    }

    static void validate() {
        try {
            Long.parseLong("none");
        } catch (NumberFormatException expected) {
            sink++;
        }
    }

    static void logIn() {
        SESSIONS.add(new byte[50_000]);
    }

    static void post(int ms) {
        synchronized (LEDGER) {
            sleep(ms);
        }
    }

    static void withdraw() {
        ACCOUNT.lock();
        sleep(200);
        synchronized (LEDGER) {
            sink++;
        }
    }

    static void audit() {
        synchronized (LEDGER) {
            sleep(200);
            ACCOUNT.lock();
        }
    }

    static void fetch() {
        synchronized (new Object()) {
            sleep(20);
        }
    }

    static final class Declined extends RuntimeException {
        private static final long serialVersionUID = 1;

        Declined() {
            super(null, null, false, false);
        }
    }

    static void charge() {
        try {
            throw new Declined();
        } catch (Declined expected) {
            sink++;
        }
    }

    static void transfer(Object from, Object to) {
        synchronized (from) {
            sleep(200);
            synchronized (to) {
                sink++;
            }
        }
    }

    /** It comes so seldom, and the others are so brief, that it hardly ever waits itself. */
    static void rebuild() {
        synchronized (SESSIONS) {
            sleep(150);
        }
    }

    static void look() {
        synchronized (SESSIONS) {
            sink++;
        }
    }

    static void stock() {
        synchronized (SHELF) {
            sleep(2);
        }
    }

    static void tidy() {
        System.gc();
    }

    static void watch() {
        sink += Thread.getAllStackTraces().size();
    }

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        sleep(100_000);
    }

    static class Prices {
        static {
            sleep(200);
            Taxes.load();
        }

        static void load() {}
    }

    static class Taxes {
        static {
            sleep(200);
            Prices.load();
        }

        static void load() {}
    }

    static Deflater openDeflater() {
        return new Deflater();
    }

    static void archive() {
        RECENT[place++ % 2000] = openDeflater();
    }

    static void compress() {
        openDeflater().end();
    }

    static void pass(Object lock) {
        synchronized (lock) {
            sink++;
        }
    }

    /** A thread waits a moment for a lock that nothing else uses. */
    static void waitBriefly() {
        Object lock = new Object();
        synchronized (lock) {
            new Thread(() -> pass(lock)).start();
            sleep(100);
        }
    }

    static void holdShelf() throws InterruptedException {
        synchronized (SHELF) {
            repeat(() -> pass(SHELF));
            repeat(Troubles::clear);
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    static void clear() {
        synchronized (SHELF) {
            sink = 0;
        }
    }

    static void begin(String name) throws ReflectiveOperationException {
        switch (name) {
        case "hot_code":
            repeat(() -> digest(1000));
            break;
        case "safepoint":
            for (int i = 0; i < 30_000; i++)
                digest(500);
            leastRounds = new CountDownLatch(6);
            repeat(() -> {
                digest(150_000_000);
                leastRounds.countDown();
            });
            repeat(() -> {
                churn(500, 10, 1000);
                sleep(1);
            });
            break;
        case "long_safepoint":
            for (int i = 0; i < 30_000; i++)
                digest(500);
            new Thread(() -> digest(Integer.MAX_VALUE / 2)).start();
            sleep(100);
            tidy();
            break;
        case "gc_pause":
            repeat(() -> churn(1000, RECENT.length, 64));
            break;
        case "allocation_stall":
            repeat(() -> churn(1000, 40_000, 1000));
            break;
        case "deoptimization":
            repeat(Troubles::bill);
            repeat(() -> {
                sleep(80);
                TARIFF.setTarget(MethodHandles.constant(long.class, System.nanoTime()));
            });
            break;
        case "exceptions":
            repeat(Troubles::validate);
            break;
        case "heap_growth":
            repeat(() -> {
                logIn();
                churn(200, 10, 1000);
                sleep(2);
            });
            break;
        case "lock":
            for (int i = 0; i < 4; i++)
                repeat(() -> post(3));
            break;
        case "deadlock":
            repeat(Troubles::withdraw);
            repeat(Troubles::audit);
            break;
        case "class_cycle":
            waitBriefly();
            repeat(Prices::load);
            repeat(Taxes::load);
            break;
        case "slow_holder":
            waitBriefly();
            repeat(Troubles::holdShelf);
            break;
        case "native_growth":
            repeat(() -> {
                archive();
                for (int i = 0; i < 3; i++)
                    compress();
                sleep(15);
            });
            break;
        case "transfers":
            repeat(() -> transfer(LEDGER, SESSIONS));
            repeat(() -> transfer(SESSIONS, LEDGER));
            break;
        case "rare_holder":
            repeat(() -> {
                rebuild();
                sleep(50);
            });
            for (int i = 0; i < 3; i++)
                repeat(() -> {
                    look();
                    sleep(5);
                });
            break;
        case "two_locks":
            for (int i = 0; i < 3; i++)
                repeat(Troubles::stock);
            begin("lock");
            break;
        case "explicit_gc":
            churn(RECENT.length, RECENT.length, 16);
            repeat(() -> {
                tidy();
                sleep(20);
            });
            break;
        case "thread_dumps":
            for (int i = 0; i < 20; i++)
                repeat(() -> descend(900));
            repeat(() -> {
                watch();
                sleep(2);
            });
            break;
        case "counted_exceptions":
            for (int i = 0; i < 200_000; i++) {
                validate();
                for (int k = 0; k < 3; k++)
                    charge();
            }
            break;
        case "busy_collector":
            churn(RECENT.length, RECENT.length, 16);
            repeat(() -> {
                churn(2000, RECENT.length, 16);
                sleep(1);
            });
            break;
        case "later_lock":
            begin("hot_code");
            repeat(() -> {
                sleep(3000);
                begin("lock");
                sleep(100_000);
            });
            break;
        case "pinning":
            Executor threads =
                    (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                            .invoke(null);
            repeat(() -> {
                threads.execute(Troubles::fetch);
                sleep(15);
            });
            break;
        default:
            throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        begin(args[0]);
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        if (args.length > 1) {
            Thread.sleep(1000 * Long.parseLong(args[1]));
            leastRounds.await();
        } else {
            sink = System.in.read();
        }
    }
}
