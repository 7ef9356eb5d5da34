// Needs JDK 8+. Ends only if a compiled loop of disabled hooks notices that the facility has gone.
import static com.ibm.perfutil.Trace.*;

public class TraceLoop {
    static int writeUntilFailure(long most) {
        int result = SUCCESS;
        for (long i = 0; i != most && result == SUCCESS; i++)
            result = SwtraceTraceHookInt(200, 0, 0);
        return result;
    }

    public static void main(String[] args) throws InterruptedException {
        SwtraceInit(0);
        // With -Xbatch, it is compiled after this.
        for (int i = 0; i < 30000; i++)
            writeUntilFailure(100);

        Thread writer = new Thread(() -> System.out.println(errorText(writeUntilFailure(-1))));
        writer.setDaemon(true);
        writer.start();
        Thread.sleep(100);
        SwtraceTerminate();
        writer.join(20000);
    }
}
