package stormtree;

import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.Config;
import org.apache.storm.policy.IWaitStrategy;

/**
 * How a bolt polls its queue. A busy one looks as often as Storm's parking would, and one that has
 * had nothing for a while looks less often, which is most of what an idle topology costs.
 */
public final class BackoffWait implements IWaitStrategy {
    private static final long LONGEST_NANOS = 10_000_000;
    /** A tuple waits at most this fraction of the time for which the bolt was idle. */
    private static final int FRACTION = 16;

    private long shortestNanos;
    private long idleSince;

    @Override
    public void prepare(Map<String, Object> conf, WaitSituation situation) {
        shortestNanos = 1_000 * ((Number) conf.get(Config.TOPOLOGY_BOLT_WAIT_PARK_MICROSEC)).longValue();
    }

    @Override
    public int idle(int idleCounter) {
        if (idleCounter == 0) {
            idleSince = System.nanoTime();
        }
        long share = (System.nanoTime() - idleSince) / FRACTION;
        LockSupport.parkNanos(Math.max(Math.min(share, LONGEST_NANOS), shortestNanos));
        return 1;
    }
}
