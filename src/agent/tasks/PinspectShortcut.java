package java.lang;

import java.lang.reflect.Method;

/**
 * A point whose values are got in Java, and whose names are remembered. Calls through JNI cost a
 * request several times as much. shortcuts.c makes one once JNI has found the methods.
 */
final class PinspectShortcut {
    private static final int POINTS = 256, NAMES = 256, LONGEST_KEPT = 200, NAME_SHIFT = 37;
    private static final Object[] NO_ARGUMENTS = {};

    /** By point. */
    static final PinspectShortcut[] ALL = new PinspectShortcut[POINTS];

    static final class Name {
        final String first, second, third;
        final int number;

        Name(String first, String second, String third, int number) {
            this.first = first;
            this.second = second;
            this.third = third;
            this.number = number;
        }
    }

    private final Class<?> type;
    private final int domain;

    /** Each is null, or has a Method and its argument or null for each accessor. */
    private final Object[] firstChain, secondChain, thirdChain, traceChain;
    private final Name[] names = new Name[NAMES];

    private PinspectShortcut(Class<?> type, int domain, Object[] first, Object[] second,
            Object[] third, Object[] trace) {
        this.type = type;
        this.domain = domain;
        firstChain = prepare(first);
        secondChain = prepare(second);
        thirdChain = prepare(third);
        traceChain = prepare(trace);
    }

    private static native int domain(long fiber);
    private static native long push(long fiber, int point, int name, String first, String second,
            String third, String trace);

    static void add(int point, Class<?> type, int domain, Object[] first, Object[] second,
            Object[] third, Object[] trace) {
        ALL[point] = new PinspectShortcut(type, domain, first, second, third, trace);
    }

    static void clear() {
        for (int point = 0; point < POINTS; point++)
            ALL[point] = null;
    }

    private static Object[] prepare(Object[] chain) {
        for (int i = 0; chain != null && i < chain.length; i += 2) {
            ((Method) chain[i]).setAccessible(true);
            chain[i + 1] = chain[i + 1] == null ? NO_ARGUMENTS : new Object[] {chain[i + 1]};
        }
        return chain;
    }

    private static String follow(Object[] chain, Object value) throws ReflectiveOperationException {
        if (chain == null)
            return "";
        for (int i = 0; value != null && i < chain.length; i += 2)
            value = ((Method) chain[i]).invoke(value, (Object[]) chain[i + 1]);
        return value instanceof String ? (String) value : "";
    }

    /** Returns the token, or -1 if this call is not of the kind that is known here. */
    long enter(long fiber, Object self, Object parameter, int point) {
        if (domain(fiber) == domain)
            return 0;
        if (!type.isInstance(self))
            return -1;

        String first, second, third, trace;
        try {
            first = follow(firstChain, parameter);
            second = follow(secondChain, parameter);
            third = follow(thirdChain, parameter);
            trace = follow(traceChain, parameter);
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            ALL[point] = null;
            return -1;
        }

        int slot = 31 * first.hashCode() + second.hashCode() & NAMES - 1;
        Name name = names[slot];
        boolean isKnown = name != null && name.first.equals(first) && name.second.equals(second)
                          && name.third.equals(third);
        long token = push(fiber, point, isKnown ? name.number : 0, first, second, third,
                trace.isEmpty() ? null : trace);
        if (!isKnown && first.length() + second.length() + third.length() <= LONGEST_KEPT)
            names[slot] = new Name(first, second, third, (int) (token >>> NAME_SHIFT));
        return token;
    }
}
