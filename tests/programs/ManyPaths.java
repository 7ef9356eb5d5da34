// Takes 131,070 different paths, each once.
public class ManyPaths {
    static void left(int depth) {
        if (depth > 0) {
            left(depth - 1);
            right(depth - 1);
        }
    }

    static void right(int depth) {
        if (depth > 0) {
            left(depth - 1);
            right(depth - 1);
        }
    }

    public static void main(String[] args) {
        left(15);
        right(15);
        System.out.println("truth calls:ManyPaths.left 65535\ntruth calls:ManyPaths.right 65535");
    }
}
