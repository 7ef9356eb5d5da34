// Needs JDK 8+
// Recursions measure: prints the greatest depth that each kind of thread reaches, once it is warm.
// Recursions DEPTH...: goes that deep on each at once, and then overflows a stack and prints how
// deep that was.
public class Recursions {
    static int reached;

    static int down(int left) {
        reached++;
        return left == 0 ? 0 : 1 + across(left - 1);
    }

    static int across(int left) {
        return down(left);
    }

    static void endless() {
        reached++;
        endless();
    }

    static int greatestDepth() {
        int greatest = 0;
        for (int i = 0; i < 20; i++) {
            reached = 0;
            try {
                down(-1);
            } catch (StackOverflowError e) {
                greatest = Math.max(greatest, reached);
            }
            for (int j = 0; j < 100; j++)
                down(100);
        }
        return greatest;
    }

    public static void main(String[] arguments) throws Exception {
        boolean measures = arguments[0].equals("measure");
        // The main thread, one with the default size, and one with a size of its own.
        long[] sizes = {-1, 0, 2 << 20};
        for (int i = 0; i < sizes.length; i++) {
            int depth = measures ? 0 : Integer.parseInt(arguments[i]);
            Runnable work = () -> System.out.println(measures ? greatestDepth() : down(depth));
            if (sizes[i] < 0) {
                work.run();
            } else {
                Thread thread = new Thread(null, work, "deep", sizes[i]);
                thread.start();
                thread.join();
            }
        }
        if (measures)
            return;
        reached = 0;
        try {
            endless();
        } catch (StackOverflowError e) {
            System.out.println(reached);
        }
    }
}
