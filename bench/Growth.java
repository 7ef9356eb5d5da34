import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

// Growth SECONDS PERCENT: ordinary work on collections, with about PERCENT of the main thread's
// time in grows().
public class Growth {
    static long sink;

    static long grows(long x) {
        for (int i = 0; i < 20_000; i++)
            x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L + 1;
        return x;
    }

    static int others(Random random) {
        Map<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < 1000; i++)
            counts.merge("word" + random.nextInt(500), 1, Integer::sum);
        List<String> words = new ArrayList<>(counts.keySet());
        Collections.sort(words);
        return String.join(" ", words).hashCode();
    }

    public static void main(String[] args) {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        double share = Double.parseDouble(args[1]) / 100;
        Random random = new Random(1);
        long grown = 0;
        for (long now;
                (now = clock.getCurrentThreadCpuTime()) < Double.parseDouble(args[0]) * 1e9;) {
            if (grown < share * now) {
                // Bursts of one length would fall in step with the sampler.
                for (int i = 1 + random.nextInt(19); i > 0; i--)
                    sink += grows(now + i);
                grown += clock.getCurrentThreadCpuTime() - now;
            } else {
                for (int i = 0; i < 3; i++)
                    sink += others(random);
            }
        }
    }
}
