// Needs JDK 8+.
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Keeps three arrays of 4 MB and drops twenty, and then has young collections only. */
public class LargeObjects {
    static final Object[] kept = new Object[3];
    static volatile Object sink;

    static void keep() {
        for (int i = 0; i < kept.length; i++)
            kept[i] = new byte[4 << 20];
    }

    static void drop() {
        for (int i = 0; i < 20; i++)
            sink = new byte[4 << 20];
        sink = null;
    }

    static long collections() {
        long count = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans())
            count += collector.getCollectionCount();
        return count;
    }

    static void collect() {
        for (long before = collections(); collections() < before + 3;)
            for (int i = 0; i < 100; i++)
                sink = new int[1000];
    }

    public static void main(String[] args) {
        keep();
        drop();
        collect();
        Runtime runtime = Runtime.getRuntime();
        System.out.println((runtime.totalMemory() - runtime.freeMemory()) >> 20);
    }
}
