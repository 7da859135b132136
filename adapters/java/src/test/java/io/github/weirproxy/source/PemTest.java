package io.github.weirproxy.source;

import static io.github.weirproxy.source.Vectors.KEYS;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class PemTest {
  private static final String PASSPHRASE = "pässword";

  static Stream<String> keyFiles() throws IOException {
    return Files.list(KEYS).map(p -> p.getFileName().toString()).filter(n -> n.endsWith(".pem"));
  }

  private static void refused(String cause, Executable load) {
    String message = assertThrows(SourceKey.Unusable.class, load).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static byte[] fingerprint(String name) throws IOException {
    return Leaf.sha256().digest(Vectors.publicKey(name));
  }

  @ParameterizedTest
  @MethodSource("keyFiles")
  void keysLoadAsOpensslAndCosignWriteThem(String name) throws IOException {
    boolean encrypted = name.contains("encrypted");
    SourceKey key = Pem.load(KEYS.resolve(name), encrypted ? PASSPHRASE : "");
    assertArrayEquals(fingerprint(name.split("\\.")[0]), key.fingerprint());
    if (encrypted) {
      refused("no passphrase was given", () -> Pem.load(KEYS.resolve(name), ""));
      refused("the passphrase is wrong", () -> Pem.load(KEYS.resolve(name), "password"));
    }
  }

  @Test
  void aKeyLoadsHoweverItsFileWasSaved() throws IOException {
    String pem = Files.readString(KEYS.resolve("p256.sec1-encrypted.pem"));
    for (String newline : List.of("\r\n", "\r", " \n  ", "\n\n")) {
      String text = "\ufeff" + pem.replace("\n", newline);
      for (byte[] file : List.of(text.getBytes(UTF_8), text.getBytes(UTF_16LE))) {
        assertArrayEquals(fingerprint("p256"), Pem.parse(file, PASSPHRASE).fingerprint());
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "refused/rsa1024.pem, has 1024 bits",
    "refused/rsa-pss.pem, type is RSAPSS",
    "refused/p224.pem, type is ECDSA on secp224r1",
    "refused/secp256k1.pem, type is ECDSA on secp256k1",
    "refused/x25519.pem, type is X25519",
    "refused/ed448.pem, type is ED448",
    "rsa.pub, holds no private key"
  })
  void aKeyThatCannotServeIsRefusedWithItsCause(String name, String cause) {
    refused(cause, () -> Pem.load(KEYS.resolve(name), ""));
  }

  @Test
  void aFileThatIsShortOrAmbiguousIsRefused() throws IOException {
    String pem = Files.readString(KEYS.resolve("rsa.pkcs8.pem"));
    refused("cut short", () -> Pem.parse(pem.substring(0, 500).getBytes(UTF_8), ""));
    refused("holds 2 private keys", () -> Pem.parse((pem + pem).getBytes(UTF_8), ""));
  }

  @Test
  void aDamagedFileThrowsNothingElse() throws IOException {
    Random chance = new Random(1);
    int refused = 0;
    for (int i = 0; i < 500; i++) {
      String name = i % 2 == 0 ? "p256.sec1.pem" : "p256.sec1-encrypted.pem";
      byte[] file = Files.readAllBytes(KEYS.resolve(name));
      file[chance.nextInt(file.length)] = (byte) chance.nextInt(256);
      try {
        Pem.parse(file, PASSPHRASE);
      } catch (SourceKey.Unusable e) {
        refused++;
      }
    }
    assertTrue(refused > 100);
  }
}
