import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** The producers and consumers of one scenario, by name, and a record of what they asked for. */
final class Session implements AutoCloseable, RPCHook {
    static final int TIMEOUT_MILLIS = 30_000;

    private record Entry(Object client, Runnable shutdown) {}

    private final Map<String, Entry> entries = new HashMap<>();
    private final Set<List<Object>> requests = ConcurrentHashMap.newKeySet();
    private volatile RPCHook signer;

    /** From now on, every client of the session signs with the client's own hook. */
    void signAs(String[] account) {
        signer = new AclClientRPCHook(new SessionCredentials(account[0], account[1]));
    }

    void add(String name, Object client, Runnable shutdown) {
        entries.put(name, new Entry(client, shutdown));
    }

    <T> T get(String name, Class<T> type) {
        return type.cast(entries.get(name).client());
    }

    @Override
    public void close() {
        entries.values().forEach(entry -> entry.shutdown().run());
    }

    @Override
    public void doBeforeRequest(String address, RemotingCommand request) {
        String encoding = request.getSerializeTypeCurrentRPC().name();
        requests.add(List.of(request.getCode(), encoding, String.valueOf(address)));
        if (signer != null) {
            signer.doBeforeRequest(address, request);
        }
    }

    @Override
    public void doAfterResponse(String address, RemotingCommand request, RemotingCommand reply) {}

    /** The arguments that every new producer or consumer takes. */
    abstract static class Start implements Driver.Operation {
        String name;
        String nameserver;
        String group;
        boolean vip;
        int heartbeatMillis = 30_000;

        /** Gives the client connections of its own, as if it were a separate process. */
        void configure(ClientConfig client) {
            client.setNamesrvAddr(nameserver);
            client.setInstanceName(name);
            client.setVipChannelEnabled(vip);
            client.setMqClientApiTimeout(TIMEOUT_MILLIS);
            client.setPollNameServerInterval(1000);
            client.setHeartbeatBrokerInterval(heartbeatMillis);
            client.setPersistConsumerOffsetInterval(500);
        }
    }

    static final class Close implements Driver.Operation {
        String name;

        @Override
        public Object run(Session session) {
            session.entries.remove(name).shutdown().run();
            return null;
        }
    }

    /** Each distinct code, header encoding and address so far. */
    static final class Requests implements Driver.Operation {
        @Override
        public Object run(Session session) {
            return new ArrayList<>(session.requests);
        }
    }
}
