import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.atomic.AtomicLong;

// AdaptiveRewrite LOG: threads call the methods of Leaf until the agent's log says that it has
// rewritten classes a second time, and for a while after. Prints how often each was called.
public class AdaptiveRewrite {
    static final int BATCH = 100_000;
    static final AtomicLong calls = new AtomicLong();
    static volatile boolean ends;

    static class Leaf {
        static void dropped() {}

        static void tallied() {}
    }

    static void batch() {
        for (int i = 0; i < BATCH; i++) {
            Leaf.dropped();
            Leaf.tallied();
        }
        calls.addAndGet(BATCH);
    }

    static void work() {
        while (!ends)
            batch();
        batch();
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = {new Thread(AdaptiveRewrite::work), new Thread(AdaptiveRewrite::work)};
        for (Thread thread : threads)
            thread.start();
        while (Files.readString(Paths.get(args[0])).split("probes put into").length < 3)
            Thread.sleep(20);
        ends = true;
        for (Thread thread : threads)
            thread.join();
        System.out.println("truth calls:AdaptiveRewrite$Leaf.tallied " + calls);
    }
}
