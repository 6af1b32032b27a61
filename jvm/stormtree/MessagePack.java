package stormtree;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** MessagePack without extension types. `sparse submit` ships no libraries, so it is spelled out. */
final class MessagePack {
    private MessagePack() {}

    static Object read(DataInputStream in) throws IOException {
        int tag = in.readUnsignedByte();
        if (tag < 0x80 || tag >= 0xe0) return (long) (byte) tag;
        if (tag < 0x90) return readMap(in, tag & 0x0f);
        if (tag < 0xa0) return readList(in, tag & 0x0f);
        if (tag < 0xc0) return readString(in, tag & 0x1f);
        switch (tag) {
            case 0xc0: return null;
            case 0xc2: return false;
            case 0xc3: return true;
            case 0xc4: return readBytes(in, in.readUnsignedByte());
            case 0xc5: return readBytes(in, in.readUnsignedShort());
            case 0xc6: return readBytes(in, in.readInt());
            case 0xca: return (double) in.readFloat();
            case 0xcb: return in.readDouble();
            case 0xcc: return (long) in.readUnsignedByte();
            case 0xcd: return (long) in.readUnsignedShort();
            case 0xce: return Integer.toUnsignedLong(in.readInt());
            case 0xcf: return unsigned(in.readLong());
            case 0xd0: return (long) in.readByte();
            case 0xd1: return (long) in.readShort();
            case 0xd2: return (long) in.readInt();
            case 0xd3: return in.readLong();
            case 0xd9: return readString(in, in.readUnsignedByte());
            case 0xda: return readString(in, in.readUnsignedShort());
            case 0xdb: return readString(in, in.readInt());
            case 0xdc: return readList(in, in.readUnsignedShort());
            case 0xdd: return readList(in, in.readInt());
            case 0xde: return readMap(in, in.readUnsignedShort());
            case 0xdf: return readMap(in, in.readInt());
            default: throw new IOException(String.format("Unsupported MessagePack type 0x%02x", tag));
        }
    }

    /** Always uses a type's widest form: a few bytes mean nothing next to a batch of rows. */
    static void write(DataOutputStream out, Object value) throws IOException {
        if (value == null) {
            out.write(0xc0);
        } else if (value instanceof Boolean) {
            out.write((Boolean) value ? 0xc3 : 0xc2);
        } else if (value instanceof Double || value instanceof Float) {
            out.write(0xcb);
            out.writeLong(Double.doubleToRawLongBits(((Number) value).doubleValue()));
        } else if (value instanceof Number) {
            boolean unsigned = value instanceof BigInteger && ((BigInteger) value).signum() > 0;
            out.write(unsigned ? 0xcf : 0xd3);
            out.writeLong(((Number) value).longValue());
        } else if (value instanceof byte[]) {
            writeBytes(out, 0xc6, (byte[]) value);
        } else if (value instanceof Collection) {
            writeHeader(out, 0xdd, ((Collection<?>) value).size());
            for (Object item : (Collection<?>) value) write(out, item);
        } else if (value instanceof Map) {
            writeHeader(out, 0xdf, ((Map<?, ?>) value).size());
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                write(out, entry.getKey());
                write(out, entry.getValue());
            }
        } else {
            // Strings, and the odd object in Storm's own configuration.
            writeBytes(out, 0xdb, value.toString().getBytes(UTF_8));
        }
    }

    private static Object unsigned(long bits) {
        if (bits >= 0) return bits;
        return new BigInteger(Long.toUnsignedString(bits));
    }

    private static byte[] readBytes(DataInputStream in, int length) throws IOException {
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        return bytes;
    }

    private static String readString(DataInputStream in, int length) throws IOException {
        return new String(readBytes(in, length), UTF_8);
    }

    private static List<Object> readList(DataInputStream in, int size) throws IOException {
        List<Object> list = new ArrayList<>(size);
        for (int i = 0; i < size; i++) list.add(read(in));
        return list;
    }

    private static Map<Object, Object> readMap(DataInputStream in, int size) throws IOException {
        Map<Object, Object> map = new LinkedHashMap<>(); // Python's dicts keep their order.
        for (int i = 0; i < size; i++) map.put(read(in), read(in));
        return map;
    }

    private static void writeBytes(DataOutputStream out, int tag, byte[] bytes) throws IOException {
        writeHeader(out, tag, bytes.length);
        out.write(bytes);
    }

    private static void writeHeader(DataOutputStream out, int tag, int size) throws IOException {
        out.write(tag);
        out.writeInt(size);
    }
}
