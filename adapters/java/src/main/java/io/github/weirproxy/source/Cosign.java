package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.weirproxy.source.SourceKey.Unusable;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.bouncycastle.crypto.engines.XSalsa20Engine;
import org.bouncycastle.crypto.generators.SCrypt;
import org.bouncycastle.crypto.macs.Poly1305;
import org.bouncycastle.crypto.params.KeyParameter;
import org.bouncycastle.crypto.params.ParametersWithIV;

/** Opens cosign's encrypted keys: NaCl's secretbox under a key from scrypt, described in JSON. */
final class Cosign {
  private static final int KEY_BYTES = 32;
  private static final int TAG_BYTES = 16;
  private static final double MAX_SCRYPT_COST = 1 << 20; // N * r * p, at cosign's strongest

  private Cosign() {}

  static byte[] open(byte[] sealed, String passphrase) {
    String json = new String(sealed, UTF_8);
    int n = Integer.parseInt(field(json, "N"));
    int r = Integer.parseInt(field(json, "r"));
    int p = Integer.parseInt(field(json, "p"));
    boolean known = json.contains("\"scrypt\"") && json.contains("\"nacl/secretbox\"");
    if (!known || (double) n * r * p > MAX_SCRYPT_COST) {
      throw new Unusable("the key is encrypted in a way that cosign does not use");
    }
    byte[] key = SCrypt.generate(passphrase.getBytes(UTF_8), bytes(json, "salt"), n, r, p, KEY_BYTES);
    byte[] box = bytes(json, "ciphertext");

    XSalsa20Engine stream = new XSalsa20Engine();
    stream.init(false, new ParametersWithIV(new KeyParameter(key), bytes(json, "nonce")));
    byte[] macKey = new byte[KEY_BYTES];
    stream.processBytes(macKey, 0, KEY_BYTES, macKey, 0);

    Poly1305 mac = new Poly1305();
    mac.init(new KeyParameter(macKey));
    byte[] content = Arrays.copyOfRange(box, TAG_BYTES, box.length);
    mac.update(content, 0, content.length);
    byte[] tag = new byte[TAG_BYTES];
    mac.doFinal(tag, 0);
    if (!MessageDigest.isEqual(tag, Arrays.copyOf(box, TAG_BYTES))) {
      throw Pem.badPassphrase(passphrase);
    }
    stream.processBytes(content, 0, content.length, content, 0);
    return content;
  }

  private static byte[] bytes(String json, String name) {
    return Base64.getDecoder().decode(field(json, name));
  }

  /** Each name comes once, with a number or base64, so a producer is spared a JSON library. */
  private static String field(String json, String name) {
    Matcher found = Pattern.compile('"' + name + "\"\\s*:\\s*\"?([A-Za-z0-9+/=]+)").matcher(json);
    if (!found.find()) {
      throw new Unusable("cannot read the private key: it has no " + name);
    }
    return found.group(1);
  }
}
