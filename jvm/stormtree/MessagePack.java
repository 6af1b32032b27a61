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

/** MessagePack without extension types. It is written here because sparse ships no libraries. */
final class MessagePack {
    private MessagePack() {}

    static Object read(DataInputStream in) throws IOException {
        int tag = in.readUnsignedByte();
        if (tag < 0x80 || tag >= 0xe0) return (long) (byte) tag;
        if (tag < 0x90) return readMap(in, tag & 0x0f);
        if (tag < 0xa0) return readList(in, tag & 0x0f);
        if (tag < 0xc0) return readString(in, tag & 0x1f);
        return switch (tag) {
            case 0xc0 -> null;
            case 0xc2 -> false;
            case 0xc3 -> true;
            case 0xc4 -> readBytes(in, in.readUnsignedByte());
            case 0xc5 -> readBytes(in, in.readUnsignedShort());
            case 0xc6 -> readBytes(in, in.readInt());
            case 0xca -> (double) in.readFloat();
            case 0xcb -> in.readDouble();
            case 0xcc -> (long) in.readUnsignedByte();
            case 0xcd -> (long) in.readUnsignedShort();
            case 0xce -> Integer.toUnsignedLong(in.readInt());
            case 0xcf -> unsigned(in.readLong());
            case 0xd0 -> (long) in.readByte();
            case 0xd1 -> (long) in.readShort();
            case 0xd2 -> (long) in.readInt();
            case 0xd3 -> in.readLong();
            case 0xd9 -> readString(in, in.readUnsignedByte());
            case 0xda -> readString(in, in.readUnsignedShort());
            case 0xdb -> readString(in, in.readInt());
            case 0xdc -> readList(in, in.readUnsignedShort());
            case 0xdd -> readList(in, in.readInt());
            case 0xde -> readMap(in, in.readUnsignedShort());
            case 0xdf -> readMap(in, in.readInt());
            default -> throw new IOException("Unsupported MessagePack type 0x%02x".formatted(tag));
        };
    }

    /** Always uses a type's widest form: a few bytes mean nothing next to a batch of rows. */
    static void write(DataOutputStream out, Object value) throws IOException {
        switch (value) {
            case null -> out.write(0xc0);
            case Boolean flag -> out.write(flag ? 0xc3 : 0xc2);
            case Double _, Float _ -> {
                out.write(0xcb);
                out.writeLong(Double.doubleToRawLongBits(((Number) value).doubleValue()));
            }
            case Number number -> {
                out.write(number instanceof BigInteger big && big.signum() > 0 ? 0xcf : 0xd3);
                out.writeLong(number.longValue());
            }
            case byte[] bytes -> writeBytes(out, 0xc6, bytes);
            case Collection<?> items -> {
                writeHeader(out, 0xdd, items.size());
                for (Object item : items) write(out, item);
            }
            case Map<?, ?> map -> {
                writeHeader(out, 0xdf, map.size());
                for (var entry : map.entrySet()) {
                    write(out, entry.getKey());
                    write(out, entry.getValue());
                }
            }
            // Any other object, such as one in Storm's configuration, is sent as a string.
            default -> writeBytes(out, 0xdb, value.toString().getBytes(UTF_8));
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
