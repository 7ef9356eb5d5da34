// Methods of about 1, 3 and 6 microseconds that run the same loop, so their work is as their
// rounds; and a sleep of 300 ms. Prints each one's share of the rounds.
public class CallTimes {
    static final int UNIT = 1000;
    static long state = 1;

    // It must be given no probes.
    static void spin(int rounds) {
        long x = state;
        for (int i = 0; i < rounds; i++)
            x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L + 1;
        state = x;
    }

    static void brief() {
        spin(UNIT);
    }

    static void middle() {
        spin(3 * UNIT);
    }

    static void lengthy() {
        spin(6 * UNIT);
    }

    static void round() {
        for (int i = 0; i < 10; i++)
            brief();
        middle();
        middle();
        lengthy();
    }

    static void nap() throws InterruptedException {
        Thread.sleep(300);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++)
            spin(UNIT);
        for (int i = 0; i < 15_000; i++)
            round();
        nap();
        System.out.println("truth share:CallTimes.brief " + 10 / 22.0);
        System.out.println("truth share:CallTimes.middle " + 6 / 22.0);
        System.out.println("truth share:CallTimes.lengthy " + 6 / 22.0);
    }
}
