// Needs JDK 8+. Prints what com.ibm.perfutil.Trace makes of bad arguments, then writes good hooks.
import static com.ibm.perfutil.Trace.*;

import java.lang.reflect.Field;
import java.util.Arrays;

public class TraceArguments {
    public static void main(String[] args) throws ReflectiveOperationException {
        byte[] data = new byte[MAX_HOOK_DATA + 1];
        Arrays.fill(data, (byte) 0xab);
        SwtraceInit(0);
        SwtraceEnable(200);
        SwtraceOn();
        for (int major : new int[] {200, 201}) {
            System.out.println("results " + SwtraceTraceHookBuf(major, 0, 0, null) + " "
                               + SwtraceTraceHookBuf(major, 0, -1, data) + " "
                               + SwtraceTraceHookBuf(major, 0, 4, new byte[3]) + " "
                               + SwtraceTraceHookBuf(major, 0, data.length, data));
        }
        for (int major : new int[] {Integer.MIN_VALUE, -2, 0, 1, 256, 456}) {
            System.out.println("results " + SwtraceTraceHookInt(major, 0, 0) + " "
                               + SwtraceTraceHookBuf(major, 0, 1, data) + " " + SwtraceEnable(major)
                               + " " + SwtraceDisable(major));
        }
        System.out.println("results " + SwtraceSetProfilerRate(0) + " " + SwtraceSave("a\0b") + " "
                           + SwtraceSetProfilerEvent(null, 0) + " " + SwtraceSetProfilerRate(-1));
        System.out.println(errorText(ERROR_INVALID_ARGUMENT) + ": " + lastError());
        for (int length : new int[] {0, 1024, 1025, MAX_HOOK_DATA})
            SwtraceTraceHookBuf(200, 0, length, data);
        SwtraceSave("saved");
        for (Field field : com.ibm.perfutil.Trace.class.getFields())
            System.out.println("constant " + field.getName() + " " + field.get(null));
    }
}
