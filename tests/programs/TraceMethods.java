// Needs JDK 8+. Calls each Swtrace method in each state of the facility, and prints a line a call:
// the state, the call, its result, and all that can be seen of the facility afterwards.
import static com.ibm.perfutil.Trace.*;

import java.io.File;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Supplier;

public class TraceMethods {
    static final int ENABLED = 200, DISABLED = 201;

    static Map<String, Supplier<Object>> calls() {
        Map<String, Supplier<Object>> calls = new LinkedHashMap<>();
        calls.put("Init", () -> SwtraceInit(1));
        calls.put("Terminate", () -> SwtraceTerminate());
        calls.put("Discard", () -> SwtraceDiscard());
        calls.put("Enable", () -> SwtraceEnable(DISABLED));
        calls.put("EnableMetrics", () -> SwtraceEnableMetrics(DISABLED, METRIC_CPU_TIME));
        calls.put("Disable", () -> SwtraceDisable(ENABLED));
        calls.put("DisableAll", () -> SwtraceDisable(ALL_MAJORS));
        calls.put("On", () -> SwtraceOn());
        calls.put("Off", () -> SwtraceOff());
        calls.put("Suspend", () -> SwtraceSuspend());
        calls.put("Resume", () -> SwtraceResume());
        calls.put("IsOn", () -> IsSwtraceOn());
        calls.put("IsActive", () -> IsSwtraceActive());
        calls.put("QueryMajor", () -> SwtraceQueryMajor(ENABLED));
        calls.put("SetProfilerRate", () -> SwtraceSetProfilerRate(250));
        calls.put("WriteBufferToFile", () -> SwtraceWriteBufferToFile());
        calls.put("HookInt", () -> SwtraceTraceHookInt(ENABLED, 2, -7));
        calls.put("HookBuf", () -> SwtraceTraceHookBuf(ENABLED, 3, 2, new byte[] {1, -2, 3}));
        calls.put("HookIntDisabled", () -> SwtraceTraceHookInt(DISABLED, 4, 0));
        calls.put("HookBufDisabled", () -> SwtraceTraceHookBuf(DISABLED, 5, 1, new byte[1]));
        return calls;
    }

    /** Unless the state is "absent", ENABLED is, and the buffer holds one hook, with minor 1. */
    static void enter(String state) {
        SwtraceTerminate();
        if (state.equals("absent"))
            return;
        int failures = SwtraceInit(64 << 10) | SwtraceEnable(ENABLED) | SwtraceOn()
                       | SwtraceTraceHookInt(ENABLED, 1, 0);
        failures |= state.equals("off") ? SwtraceOff() : 0;
        failures |= state.equals("suspended") ? SwtraceSuspend() : 0;
        if (failures != SUCCESS)
            throw new IllegalStateException(lastError());
    }

    public static void main(String[] args) {
        for (String state : new String[] {"absent", "off", "on", "suspended"}) {
            calls().forEach((name, call) -> {
                enter(state);
                Object result = call.get();
                System.out.printf("{\"state\": \"%s\", \"call\": \"%s\", \"result\": %s, "
                                          + "\"on\": %b, \"active\": %b, \"majors\": [%d, %d], "
                                          + "\"wrote\": %b, \"saved\": %b}%n",
                        state, name, result, IsSwtraceOn(), IsSwtraceActive(),
                        SwtraceQueryMajor(ENABLED), SwtraceQueryMajor(DISABLED),
                        new File("swtrace.nrm2").renameTo(new File(state + ".nrm2")),
                        SwtraceSave(state + "-" + name) == SUCCESS);
            });
        }
        SwtraceTerminate();
    }
}
