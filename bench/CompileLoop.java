import java.time.Duration;
import java.util.Arrays;
import java.util.spi.ToolProvider;

// CompileLoop SECONDS JAVAC-ARGUMENT...: compiles again and again until the process has used that
// much CPU time. Prints its pid.
public class CompileLoop {
    static void compileForever(String[] args) {
        ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
        while (javac.run(System.out, System.err, args) == 0)
            continue;
        System.exit(1);
    }

    public static void main(String[] args) throws InterruptedException {
        ProcessHandle self = ProcessHandle.current();
        System.out.println("pid " + self.pid());
        Duration budget = Duration.ofMillis((long) (Double.parseDouble(args[0]) * 1000));
        new Thread(() -> compileForever(Arrays.copyOfRange(args, 1, args.length))).start();
        while (self.info().totalCpuDuration().orElseThrow().compareTo(budget) < 0)
            Thread.sleep(50);
        System.exit(0);
    }
}
