import java.io.BufferedReader;
import java.io.InputStreamReader;

// Prints "ready PID". For each number on its input, calls step() so often, and prints "did N" and
// an offset in its own code, which probes move.
public class CallsOnDemand {
    static long state;

    static void step() {
        state++;
    }

    static void serve(int calls) {
        for (int i = 0; i < calls; i++)
            step();
    }

    // Its probe would come before the instruction that is running.
    static int position() {
        return StackWalker.getInstance()
                .walk(frames -> frames.findFirst())
                .get()
                .getByteCodeIndex();
    }

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready " + ProcessHandle.current().pid());
        for (String line; (line = in.readLine()) != null;) {
            serve(Integer.parseInt(line));
            System.out.println("did " + line + " at " + position());
        }
    }
}
