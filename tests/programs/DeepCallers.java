// Two callers take quick turns under stacks of over 64 KB, in new threads. Needs JDK 8+.
public class DeepCallers {
    static final int FRAMES = 5000;

    static int descend(int frames, Runnable leaf) {
        if (frames > 0)
            return descend(frames - 1, leaf) + 1;
        leaf.run();
        return 0;
    }

    static void underFirst() {
        Work.compute();
    }

    static void underSecond() {
        Work.compute();
    }

    static void first() {
        descend(FRAMES, DeepCallers::underFirst);
    }

    static void second() {
        descend(FRAMES, DeepCallers::underSecond);
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Thread thread = new Thread(() -> Work.repeat("turns", Long.parseLong(args[1]), () -> {
                first();
                second();
            }));
            thread.start();
            thread.join();
        }
    }
}
