package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.bouncycastle.util.Arrays.concatenate;

import java.nio.ByteBuffer;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.math.ec.rfc8032.Ed25519;

/** A key for runs, and the header in which a source's long-term key names it. */
final class Session {
  private static final byte VERSION = 1;
  private static final byte UNBOUND = 0;
  private static final byte[] SESSION_DOMAIN = "weir session v1\0".getBytes(UTF_8);
  private static final byte[] RUN_DOMAIN = "weir run v1\0".getBytes(UTF_8);

  private final byte[] id;
  private final Ed25519PrivateKeyParameters runKey;
  private final byte[] header;

  Session(
      String source, SourceKey key, byte[] id, byte[] runKeySeed, long notBefore, long notAfter) {
    this.id = id;
    runKey = new Ed25519PrivateKeyParameters(runKeySeed);
    byte[] body =
        concatenate(
            ByteBuffer.allocate(33).put(VERSION).put(id).putLong(notBefore).putLong(notAfter).array(),
            runKey.generatePublicKey().getEncoded(),
            key.fingerprint(),
            withLength(source.getBytes(UTF_8)));
    header = concatenate(body, withLength(key.sign(concatenate(SESSION_DOMAIN, body))));
  }

  byte[] header() {
    return header.clone();
  }

  /** Returns the header of a run of one record, which is not bound to a partition. */
  byte[] run(String topic, long signed, long number, byte[] seed, byte[] root) {
    int count = 1;
    int attempt = 1;
    ByteBuffer statement = ByteBuffer.allocate(42).put(VERSION).put(UNBOUND).put(id);
    statement.putLong(signed).putLong(number).putInt(count).putInt(attempt);
    byte[] message =
        concatenate(RUN_DOMAIN, withLength(topic.getBytes(UTF_8)), statement.array(), root);
    byte[] signature = new byte[Ed25519.SIGNATURE_SIZE];
    runKey.sign(Ed25519.Algorithm.Ed25519, null, message, 0, message.length, signature, 0);
    return concatenate(statement.array(), signature, seed);
  }

  private static byte[] withLength(byte[] field) {
    return ByteBuffer.allocate(2 + field.length).putShort((short) field.length).put(field).array();
  }
}
