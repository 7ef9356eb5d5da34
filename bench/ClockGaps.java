import java.util.Locale;

// Reads the clock for some seconds under 50 frames. A gap between two readings is time taken from
// the thread. Long gaps are other processes, and do not count.
public class ClockGaps {
    static final long SHORTEST = 1_000, LONGEST = 250_000;
    static long gaps, lost, watched;

    static void watch(long nanos) {
        long last = System.nanoTime(), end = last + nanos;
        while (last < end) {
            long now = System.nanoTime(), gap = now - last;
            last = now;
            if (gap > LONGEST)
                continue;
            watched += gap;
            if (gap < SHORTEST)
                continue;
            gaps++;
            lost += gap;
        }
    }

    static void descend(int frames, double seconds) {
        if (frames > 0)
            descend(frames - 1, seconds);
        else
            for (int i = 0; i < seconds * 100; i++)
                watch(10_000_000);
    }

    public static void main(String[] args) {
        descend(50, 0.5);
        gaps = lost = watched = 0;
        descend(50, Double.parseDouble(args[0]));
        System.out.printf(Locale.ROOT, "%.0f gaps and %.0f us lost a second%n",
                gaps * 1e9 / watched, lost * 1e6 / watched);
    }
}
