// Spends its time in inner, which compilers inline into outer. With the argument "osr", outer is
// called only once. The tests find the lines by their comments. Needs JDK 8+.
public class Tiers {
    // C1 keeps the source position only of the division, and C2 may keep only those of the rest.
    static long inner(long x, long factor) {
        return (x / factor * x ^ x) * x + 1; // line of inner
    }

    static void outer(int rounds, long factor) {
        long x = 1L << 40;
        for (int i = 0; i < rounds; i++) {
            x = inner(x, factor); // line of outer
        }
        Work.sink = x;
    }

    public static void main(String[] args) {
        boolean once = args[0].equals("osr");
        long end = Work.cpuMillis() + 500;
        do {
            outer(once ? 50_000_000 : 10_000, end); // line of main
        } while (!once && Work.cpuMillis() < end);
    }
}
