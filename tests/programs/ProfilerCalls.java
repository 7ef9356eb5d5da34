// Needs JDK 8+.

/** Loads a library as JMH does, sends it each argument, and works for "hot" and "warm". */
public class ProfilerCalls {
    private native String execute0(String command);

    @SuppressWarnings("restricted")
    public static void main(String[] args) {
        System.load(args[0]);
        ProfilerCalls profiler = new ProfilerCalls();
        for (int i = 1; i < args.length; i++) {
            try {
                if (args[i].equals("hot"))
                    Flight.hot(500);
                else if (args[i].equals("warm"))
                    Flight.warm(500);
                else
                    System.out.println(profiler.execute0(args[i]).trim());
            } catch (IllegalArgumentException | IllegalStateException e) {
                System.out.println(e);
            }
        }
    }
}
