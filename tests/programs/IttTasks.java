import com.ibm.perfutil.Itt;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Runs tasks that yield and sleep, beside others that do other work, on platform or virtual
 * threads.
 */
@SuppressWarnings("try")
public class IttTasks {
    static final Itt.Task WANTED = Itt.task("java", "wanted \u00e9\ud83d\ude00");
    static final Itt.Task INNER = Itt.task("java", "inner");
    static final Itt.Task OTHER = Itt.task("java", "other");
    static final Itt.Marker DONE = Itt.marker("java", "done");
    static final Itt.Counter LEFT = Itt.counter("java", "left");
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 500_000; i++)
            sink += i;
    }

    static void wantedWork() {
        spin();
    }

    static void otherWork() {
        spin();
    }

    static Void run(boolean wanted) throws InterruptedException {
        try (Itt.Scope outer = (wanted ? WANTED : OTHER).begin()) {
            for (int i = 0; i < 5; i++) {
                try (Itt.Scope inner = INNER.begin()) {
                    Thread.sleep(2);
                }
                if (wanted)
                    wantedWork();
                else
                    otherWork();
            }
            DONE.mark();
            // Neither may upset the pairing: one is closed twice, and one never.
            Itt.Scope twice = INNER.begin();
            twice.close();
            twice.close();
            INNER.begin();
        }
        LEFT.add(-1);
        return null;
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool =
                args[0].equals("virtual")
                        ? (ExecutorService)
                                  Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                                          .invoke(null)
                        : Executors.newFixedThreadPool(4);
        LEFT.set(20);
        for (int i = 0; i < 20; i++) {
            boolean wanted = i % 2 == 0;
            pool.submit(() -> run(wanted));
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
        System.gc();
        System.out.println(Itt.isEnabled());
    }
}
