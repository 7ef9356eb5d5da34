import java.nio.file.Files;
import java.nio.file.Paths;

// AdaptiveOverflow LOG: overflows the stack until the agent's log says that it has changed probes,
// and for a while after. Each frame has a handler; prints how many did not run. Needs JDK 8+
public class AdaptiveOverflow {
    static long entered, caught;

    static void dive() {
        entered++;
        try {
            dive();
        } catch (StackOverflowError e) {
            caught++;
            throw e;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int left = 100; left > 0;) {
            try {
                dive();
            } catch (StackOverflowError e) {
                if (new String(Files.readAllBytes(Paths.get(args[0]))).contains("probes changed"))
                    left--;
            }
        }
        System.out.println("skipped " + (entered - caught) + " handlers");
    }
}
