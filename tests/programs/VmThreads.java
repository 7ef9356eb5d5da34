import java.util.TreeMap;

// Keeps the JVM's compiler and garbage-collector threads busy. Needs JDK 8+.
public class VmThreads {
    public static void main(String[] args) {
        TreeMap<String, Integer> live = new TreeMap<>();
        for (int i = 0; i < 100_000; i++)
            live.put(String.format("%x", i * 7919), i);
        for (int i = 0; i < 10; i++)
            System.gc();
        Work.sink = live.size();
    }
}
