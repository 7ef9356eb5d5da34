import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

// Prints "ready PID", and obeys lines. A number calls step() so often. "keep" holds 16 MB more and
// "free" none, and both collect. "fill" runs out of memory.
public class Abrupt {
    static final List<byte[]> kept = new ArrayList<>();
    static long steps;

    static void step() {
        steps++;
    }

    static void keep() {
        for (int i = 0; i < 4000; i++)
            kept.add(new byte[4000 - 16]);
    }

    // Its callees run for long after it was called, and after any pass has seen that.
    static void obey(BufferedReader input) throws Exception {
        for (String line; (line = input.readLine()) != null;) {
            switch (line) {
            case "keep" -> keep();
            case "free" -> kept.clear();
            case "fill" -> kept.add(new byte[1 << 30]);
            default -> {
                for (long i = Long.parseLong(line); i > 0; i--)
                    step();
                continue;
            }
            }
            System.gc();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready " + ProcessHandle.current().pid());
        obey(new BufferedReader(new InputStreamReader(System.in)));
    }
}
