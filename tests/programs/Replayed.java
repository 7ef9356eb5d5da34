import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Calls of every kind in a fixed pattern, for the unwinder's replay fixtures. It prints its
 * thread's id and runs until it is killed. tests/unit/unwind/replay_checks.h has the pattern.
 */
public class Replayed {
    interface Shape {
        int area(int size);
    }

    static class Square implements Shape {
        public int area(int size) {
            return size * size;
        }
    }

    static class Triangle implements Shape {
        public int area(int size) {
            return size * size / 2;
        }
    }

    static class Line implements Shape {
        public int area(int size) {
            return 0;
        }
    }

    static final Shape[] SHAPES = {new Square(), new Triangle(), new Line()};
    static final long[] FROM = new long[256], TO = new long[256];
    static final Runtime RUNTIME = Runtime.getRuntime();
    static long sink;

    static int inlined(int n) {
        return leaf(n) * 31 + leaf(n >> 3);
    }

    static int leaf(int n) {
        return n * n % 8191;
    }

    static int recurse(int depth) {
        return depth == 0 ? inlined((int) sink) : recurse(depth - 1) + 1;
    }

    static void copy(int length) {
        System.arraycopy(FROM, 0, TO, 0, length);
    }

    static void compiled(int n) {
        sink += SHAPES[n % SHAPES.length].area(n) + recurse(n % 4) + callback(n);
        copy(n % FROM.length);
        if (n % 8 == 0) {
            sink += RUNTIME.totalMemory();
        }
    }

    static int callback(int n) {
        return leaf(n) + 1;
    }

    static void interpreted() {
        for (int n = 0;; n = (n + 1) & 0xffff) {
            compiled(n);
        }
    }

    public static void main(String[] args) throws Exception {
        for (Shape shape : SHAPES) {
            sink += shape.area(args.length);
        }
        System.out.println(Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName());
        interpreted();
    }
}
