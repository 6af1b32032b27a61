package stormtree;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.multilang.BoltMsg;
import org.apache.storm.multilang.ISerializer;
import org.apache.storm.multilang.NoOutputException;
import org.apache.storm.multilang.ShellMsg;
import org.apache.storm.multilang.SpoutMsg;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;

/** Storm's multilang protocol over MessagePack, so that bytes reach Python as bytes. */
public final class MessagePackSerializer implements ISerializer {
    private static final long serialVersionUID = 1L;
    private static final int BUFFER_BYTES = 1 << 16;

    private transient DataOutputStream toPython;
    private transient DataInputStream fromPython;

    @Override
    public void initialize(OutputStream processIn, InputStream processOut) {
        toPython = new DataOutputStream(new BufferedOutputStream(processIn, BUFFER_BYTES));
        fromPython = new DataInputStream(new BufferedInputStream(processOut, BUFFER_BYTES));
    }

    @Override
    public Number connect(Map<String, Object> conf, TopologyContext context)
            throws IOException, NoOutputException {
        Map<String, Object> place = Utils.parseJson(context.toJSONString());
        send(Map.of("pidDir", context.getPIDDir(), "conf", conf, "context", place));
        return (Number) receive().get("pid");
    }

    @Override
    public void writeBoltMsg(BoltMsg input) throws IOException {
        Map<String, Object> message = new HashMap<>();
        message.put("id", input.getId());
        message.put("comp", input.getComp());
        message.put("stream", input.getStream());
        message.put("task", input.getTask());
        message.put("tuple", input.getTuple());
        send(message);
    }

    @Override
    public void writeSpoutMsg(SpoutMsg command) throws IOException {
        send(Map.of("command", command.getCommand(), "id", command.getId()));
    }

    @Override
    public void writeTaskIds(List<Integer> taskIds) throws IOException {
        send(taskIds);
    }

    @Override
    @SuppressWarnings("unchecked")
    public ShellMsg readShellMsg() throws IOException, NoOutputException {
        Map<String, Object> message = receive();
        ShellMsg result = new ShellMsg();
        result.setCommand((String) message.get("command"));
        result.setId(message.get("id"));
        result.setMsg((String) message.get("msg"));
        result.setStream((String) message.getOrDefault("stream", Utils.DEFAULT_STREAM_ID));
        result.setTask((Long) message.getOrDefault("task", 0L));
        result.setNeedTaskIds((Boolean) message.getOrDefault("need_task_ids", true));
        result.setTuple((List<Object>) message.get("tuple"));
        result.setAnchors((List<String>) message.get("anchors"));
        result.setMetricName((String) message.get("name"));
        result.setMetricParams(message.get("params"));
        if (message.containsKey("level")) {
            result.setLogLevel(((Long) message.get("level")).intValue());
        }
        return result;
    }

    private void send(Object message) throws IOException {
        MessagePack.write(toPython, message);
        toPython.flush();
    }

    @SuppressWarnings("unchecked")
    private Map<String, Object> receive() throws IOException, NoOutputException {
        try {
            return (Map<String, Object>) MessagePack.read(fromPython);
        } catch (EOFException e) {
            throw new NoOutputException("The Python process ended.\n");
        }
    }
}
