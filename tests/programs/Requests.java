import com.ibm.perfutil.Itt;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** A pool serves short requests, which now and then wait 150 ms for a lock that main() holds. */
@SuppressWarnings("try")
public class Requests {
    static final Itt.Task REQUEST = Itt.task("test", "request");
    static final Object STOCK = new Object();
    static volatile long sink;

    static void work(int steps) {
        for (int i = 0; i < steps; i++)
            sink += i;
    }

    static void work(String text) {
        for (int i = 0; i < 1000; i++)
            sink += String.format("%s %d", text, i).length();
    }

    static void descend(int depth) {
        work(30_000);
        if (depth > 0)
            descend(depth - 1);
    }

    static void reserve() {
        synchronized (STOCK) {
            sink++;
        }
    }

    static void serve(int number) {
        try (Itt.Scope scope = REQUEST.begin()) {
            descend(number % 12);
            work("order");
            reserve();
        }
    }

    static void submit(ExecutorService pool, int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            int number = i;
            pool.execute(() -> serve(number));
            Thread.sleep(10);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        AtomicInteger made = new AtomicInteger();
        ExecutorService pool = Executors.newFixedThreadPool(
                3, task -> new Thread(task, "worker-" + made.incrementAndGet()));
        for (int round = 0; round < 4; round++) {
            submit(pool, 50);
            synchronized (STOCK) {
                submit(pool, 15);
            }
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
    }
}
