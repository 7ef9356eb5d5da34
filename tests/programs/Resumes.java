import java.util.ArrayList;
import java.util.List;

// Virtual threads that work at the bottom of a recursion, after a resume. Needs JDK 21+.
// They also yield on the way down, so their frames end up in a chain of chunks, and the main thread
// keeps the collector moving those. Each stack under `bottom` has exactly DEPTH frames of descend.
// The arguments are what to do there (compute, switch or contend) and how often.
public class Resumes {
    static final int DEPTH = 200, LEVELS_A_CHUNK = 40, THREADS = 4;
    static final Object LOCK = new Object();
    static String mode;
    static int rounds;

    static void contend() {
        synchronized (LOCK) {
            Thread.yield();
        }
    }

    static void bottom() {
        for (int i = 0; i < rounds; i++) {
            Thread.yield();
            if (mode.equals("compute"))
                Work.compute();
            else if (mode.equals("contend"))
                contend();
        }
    }

    // More arguments than there are registers, so that some lie between the frames.
    static long descend(
            int levels, long a, long b, long c, long d, long e, long f, long g, long h) {
        if (levels % LEVELS_A_CHUNK == 0)
            Thread.yield();
        if (levels > 1)
            return descend(levels - 1, b, c, d, e, f, g, h, a) + a;
        if (a > 0)
            bottom();
        return h;
    }

    static void request(long works) {
        Work.sink = descend(DEPTH, works, works, works, works, works, works, works, works);
    }

    static void serve() {
        // The first requests get descend compiled.
        for (int i = 0; i < 60; i++)
            request(i % 10 == 9 ? 1 : 0);
    }

    public static void main(String[] args) throws Exception {
        // Meanwhile the recorder comes upon the JVM.
        Work.repeat("Work.compute", 200, Work::compute);
        mode = args[0];
        rounds = Integer.parseInt(args[1]);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++)
            threads.add(Thread.startVirtualThread(Resumes::serve));
        for (Thread thread : threads) {
            for (int i = 0; i < 2 && thread.isAlive(); i++) {
                thread.join(50);
                System.gc();
            }
            thread.join();
        }
    }
}
