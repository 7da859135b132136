package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.kafka.common.header.Header;
import org.bouncycastle.crypto.BlockCipher;
import org.bouncycastle.crypto.engines.AESEngine;
import org.bouncycastle.crypto.params.KeyParameter;

/** The hash of one record, as docs/formats.md gives it. In a run of one, that is the root. */
final class Leaf {
  static final String OP = "weir-op";
  static final String LABEL = "weir-label";

  private static final List<String> OPS = List.of("insert", "update", "delete"); // from 1
  private static final byte LEAF_PREFIX = 0;
  private static final byte[] EMPTY = {};

  /** Only ASCII has case here, which is not so for String's own comparisons. */
  private static final Pattern RESERVED = Pattern.compile("weir-", Pattern.CASE_INSENSITIVE);

  private Leaf() {}

  static boolean reserved(String name) {
    return RESERVED.matcher(name).lookingAt();
  }

  static byte[] hash(byte[] seed, byte[] key, byte[] value, Header[] headers) {
    MessageDigest digest = sha256();
    digest.update(LEAF_PREFIX);
    digest.update(salt(seed));
    digest.update(operation(headers, value));
    addField(digest, stated(headers, LABEL, EMPTY));
    addField(digest, key);
    for (Header header : headers) {
      if (!reserved(header.key())) {
        addField(digest, header.key().getBytes(UTF_8));
        addField(digest, header.value());
      }
    }
    addField(digest, null);
    addField(digest, value);
    return digest.digest();
  }

  static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("this Java has no SHA-256", e);
    }
  }

  private static byte[] salt(byte[] seed) {
    BlockCipher aes = AESEngine.newInstance();
    aes.init(true, new KeyParameter(seed));
    byte[] block = new byte[aes.getBlockSize()];
    aes.processBlock(block, 0, block, 0);
    return block;
  }

  private static byte operation(Header[] headers, byte[] value) {
    byte[] name = stated(headers, OP, (value == null ? "delete" : "insert").getBytes(UTF_8));
    int index = OPS.indexOf(new String(name, UTF_8));
    if (index < 0) {
      throw new IllegalArgumentException(
          "the header \"weir-op\" must be \"insert\", \"update\" or \"delete\"");
    }
    return (byte) (index + 1);
  }

  /** Returns the one value that the headers of a name have. Null counts as empty. */
  private static byte[] stated(Header[] headers, String name, byte[] otherwise) {
    byte[] found = null;
    for (Header header : headers) {
      if (header.key().equals(name)) {
        byte[] value = header.value() == null ? EMPTY : header.value();
        if (found != null && !Arrays.equals(found, value)) {
          throw new IllegalArgumentException("the header \"" + name + "\" must say one thing only");
        }
        found = value;
      }
    }
    return found == null ? otherwise : found;
  }

  private static void addField(MessageDigest digest, byte[] field) {
    digest.update(ByteBuffer.allocate(4).putInt(field == null ? -1 : field.length).array());
    digest.update(field == null ? EMPTY : field);
  }
}
