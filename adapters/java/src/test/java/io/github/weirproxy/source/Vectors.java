package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.bouncycastle.util.Arrays.concatenate;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.Signature;
import java.security.spec.MGF1ParameterSpec;
import java.security.spec.PSSParameterSpec;
import java.security.spec.X509EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;

/** The files that all signers share, and a verifier written from docs/formats.md on the JDK alone. */
final class Vectors {
  static final Path SHARED = Path.of("..", "testdata");
  static final Path KEYS = SHARED.resolve("keys");
  static final List<String> KEY_NAMES = List.of("rsa", "p256", "p384", "p521", "ed25519");
  static final HexFormat HEX = HexFormat.of();

  private static final byte[] ED25519_PKIX_PREFIX = HEX.parseHex("302a300506032b6570032100");

  record Sent(String topic, byte[] key, byte[] value, Headers headers) {
    byte[] header(String name) {
      Header last = headers.lastHeader(name);
      return last == null ? null : last.value();
    }

    boolean verifies() throws IOException, GeneralSecurityException {
      return verify("ed25519", header("weir-session"), List.of(header("weir-run")), List.of(this));
    }

    /** Returns the session's id, and the record's number in it. */
    String place() {
      byte[] run = header("weir-run");
      return HEX.formatHex(run, 2, 18) + " " + ByteBuffer.wrap(run).getLong(26);
    }
  }

  private Vectors() {}

  static JsonElement read(String name) throws IOException {
    return JsonParser.parseString(Files.readString(SHARED.resolve(name)));
  }

  static List<JsonObject> section(String name) throws IOException {
    return read("vectors.json").getAsJsonObject().getAsJsonArray(name).asList().stream()
        .map(JsonElement::getAsJsonObject)
        .toList();
  }

  static byte[] bytes(JsonObject object, String name) {
    return object.get(name).isJsonNull() ? null : HEX.parseHex(object.get(name).getAsString());
  }

  static Sent recordOf(JsonObject vector) {
    Headers headers = new RecordHeaders();
    for (JsonElement element : vector.getAsJsonArray("headers")) {
      JsonObject header = element.getAsJsonObject();
      headers.add(header.get("name").getAsString(), bytes(header, "value"));
    }
    String topic = vector.get("topic").getAsString();
    return new Sent(topic, bytes(vector, "key"), bytes(vector, "value"), headers);
  }

  static SourceKey key(String name) throws IOException {
    return Pem.load(KEYS.resolve(name + ".pkcs8.pem"), "");
  }

  static byte[] publicKey(String name) throws IOException {
    String pem = Files.readString(KEYS.resolve(name + ".pub"));
    return Base64.getMimeDecoder().decode(pem.replaceAll("-----.*-----", ""));
  }

  static boolean verify(String key, byte[] session, List<byte[]> runs, List<Sent> records)
      throws IOException, GeneralSecurityException {
    ByteBuffer fields = ByteBuffer.wrap(session);
    int end = 99 + fields.getShort(97);
    byte[] signed = concatenate("weir session v1\0".getBytes(UTF_8), Arrays.copyOf(session, end));
    boolean valid = holds(key, publicKey(key), signed, part(session, end + 2, session.length));
    byte[] runKey = concatenate(ED25519_PKIX_PREFIX, part(session, 33, 65));

    int next = 0;
    for (byte[] run : runs) {
      long time = ByteBuffer.wrap(run).getLong(18);
      valid &= time >= fields.getLong(17) && time <= fields.getLong(25);
      valid &= Arrays.equals(part(run, 2, 18), part(session, 1, 17));
      Cipher salts = Cipher.getInstance("AES/CTR/NoPadding");
      SecretKeySpec seed = new SecretKeySpec(run, run.length - 32, 32, "AES");
      salts.init(Cipher.ENCRYPT_MODE, seed, new IvParameterSpec(new byte[16]));
      byte[] topic = records.get(next).topic().getBytes(UTF_8);
      List<byte[]> leaves = new ArrayList<>();
      while (leaves.size() < ByteBuffer.wrap(run).getInt(34)) {
        leaves.add(leaf(salts.update(new byte[16]), records.get(next++)));
      }
      byte[] start = concatenate("weir run v1\0".getBytes(UTF_8), new byte[] {0, (byte) topic.length});
      byte[] message = concatenate(start, topic, part(run, 0, run.length - 96), root(leaves));
      valid &= holds("ed25519", runKey, message, part(run, run.length - 96, run.length - 32));
    }
    return valid && next == records.size();
  }

  private static boolean holds(String key, byte[] der, byte[] message, byte[] signature)
      throws GeneralSecurityException {
    String type = key.equals("rsa") ? "RSA" : key.startsWith("p") ? "EC" : "Ed25519";
    Signature verifier =
        Signature.getInstance(
            type.equals("RSA") ? "RSASSA-PSS" : type.equals("EC") ? "SHA256withECDSA" : type);
    if (type.equals("RSA")) {
      verifier.setParameter(new PSSParameterSpec("SHA-256", "MGF1", MGF1ParameterSpec.SHA256, 32, 1));
    }
    verifier.initVerify(KeyFactory.getInstance(type).generatePublic(new X509EncodedKeySpec(der)));
    verifier.update(message);
    return verifier.verify(signature);
  }

  private static byte[] leaf(byte[] salt, Sent r) throws IOException, GeneralSecurityException {
    byte[] op = r.header("weir-op");
    String operation = op != null ? new String(op, UTF_8) : r.value() == null ? "delete" : "insert";
    List<byte[]> fields = new ArrayList<>();
    fields.add(r.header("weir-label") == null ? new byte[0] : r.header("weir-label"));
    fields.add(r.key());
    for (Header header : r.headers()) {
      if (!header.key().matches("[wW][eE][iI][rR]-.*")) {
        fields.add(header.key().getBytes(UTF_8));
        fields.add(header.value());
      }
    }
    fields.add(null);
    fields.add(r.value());

    ByteArrayOutputStream data = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(data);
    out.write(0);
    out.write(salt);
    out.write(List.of("insert", "update", "delete").indexOf(operation) + 1);
    for (byte[] field : fields) {
      out.writeInt(field == null ? -1 : field.length);
      out.write(field == null ? new byte[0] : field);
    }
    return MessageDigest.getInstance("SHA-256").digest(data.toByteArray());
  }

  private static byte[] root(List<byte[]> leaves) throws GeneralSecurityException {
    if (leaves.size() == 1) {
      return leaves.get(0);
    }
    int half = Integer.highestOneBit(leaves.size() - 1);
    byte[] left = root(leaves.subList(0, half));
    byte[] right = root(leaves.subList(half, leaves.size()));
    return MessageDigest.getInstance("SHA-256").digest(concatenate(new byte[] {1}, left, right));
  }

  private static byte[] part(byte[] whole, int from, int to) {
    return Arrays.copyOfRange(whole, from, to);
  }
}
