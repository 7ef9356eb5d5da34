// Spends its last milliseconds in a method that has not run before. Needs JDK 8+.
public class LastMoments {
    static void last() {
        for (long start = Work.cpuMillis(); Work.cpuMillis() - start < 15;)
            Work.compute();
    }

    public static void main(String[] args) {
        Work.cpuMillis();
        last();
        if (args.length > 0)
            Runtime.getRuntime().halt(0);
    }
}
