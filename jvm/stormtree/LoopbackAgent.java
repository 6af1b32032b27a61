package stormtree;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.util.Map;
import java.util.Set;

/**
 * Makes "listen on every interface" mean 127.0.0.1 in this JVM.
 *
 * <p>Storm has no setting for its listening address, and whoever reaches Nimbus can run code. This
 * leans on the JDK's internals and on java.net.preferIPv4Stack; if they change, the JVM won't start.
 */
public final class LoopbackAgent {
    public static void premain(String arguments, Instrumentation instrumentation) throws Exception {
        Map<String, Set<Module>> opens = Map.of("java.net", Set.of(LoopbackAgent.class.getModule()));
        instrumentation.redefineModule(
                InetAddress.class.getModule(), Set.of(), Map.of(), opens, Set.of(), Map.of());
        Object addresses = field(InetAddress.class, "impl").get(null);
        field(addresses.getClass(), "anyLocalAddress").set(addresses, InetAddress.getLoopbackAddress());
    }

    private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
