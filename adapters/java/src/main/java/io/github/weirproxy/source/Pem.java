package io.github.weirproxy.source;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.weirproxy.source.SourceKey.Unusable;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.bouncycastle.openssl.PEMEncryptedKeyPair;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.bc.BcPEMDecryptorProvider;
import org.bouncycastle.pkcs.PKCS8EncryptedPrivateKeyInfo;
import org.bouncycastle.pkcs.PKCSException;
import org.bouncycastle.pkcs.jcajce.JcePKCSPBEInputDecryptorProviderBuilder;

/** Reads a private key as openssl or cosign writes it, and as editors and shells save it. */
final class Pem {
  private static final int MAX_SIZE = 1 << 20;
  private static final Pattern BEGIN =
      Pattern.compile("^-----BEGIN ([A-Z0-9 ]{0,30}PRIVATE KEY)-----$", Pattern.MULTILINE);

  private Pem() {}

  static SourceKey load(Path path, String passphrase) throws IOException {
    try (InputStream in = Files.newInputStream(path)) {
      return parse(in.readNBytes(MAX_SIZE + 1), passphrase);
    }
  }

  static SourceKey parse(byte[] file, String passphrase) {
    String text = tidy(file);
    List<MatchResult> keys = BEGIN.matcher(text).results().collect(Collectors.toList());
    if (keys.isEmpty()) {
      throw new Unusable(
          "the file holds no private key in PEM\n"
              + "hint: a signer needs the private half, and the gateway the public one");
    }
    if (keys.size() > 1) {
      throw new Unusable(
          "the file holds " + keys.size() + " private keys\nhint: keep only the one that is to sign");
    }
    String kind = keys.get(0).group(1);
    if (kind.startsWith("OPENSSH")) {
      throw SourceKey.wrongType("OpenSSH");
    }
    String block = text.substring(keys.get(0).start());
    if (!block.contains("-----END " + kind + "-----")) {
      throw new Unusable("the private key is cut short: it has no END line");
    }
    try (PEMParser parser = new PEMParser(new StringReader(block))) {
      if (kind.contains("SIGSTORE") || kind.contains("COSIGN")) {
        byte[] der = Cosign.open(parser.readPemObject().getContent(), passphrase);
        return new SourceKey(PrivateKeyInfo.getInstance(der));
      }
      return new SourceKey(open(parser.readObject(), passphrase));
    } catch (Unusable e) {
      throw e;
    } catch (IOException | RuntimeException e) { // the ASN.1 parser throws many kinds
      throw new Unusable("cannot read the private key: it is damaged");
    }
  }

  private static String tidy(byte[] file) {
    if (file.length > MAX_SIZE) {
      throw new Unusable("the file is larger than the limit of " + MAX_SIZE + " bytes");
    }
    boolean wide = file.length > 0 && (file[0] == (byte) 0xFF || file[0] == (byte) 0xFE);
    String text = new String(file, wide ? UTF_16 : UTF_8).replace("\ufeff", "");
    return text.lines().map(String::strip).collect(Collectors.joining("\n"));
  }

  private static PrivateKeyInfo open(Object parsed, String passphrase) {
    if (parsed instanceof PrivateKeyInfo) {
      return (PrivateKeyInfo) parsed;
    }
    if (parsed instanceof PEMKeyPair) {
      return ((PEMKeyPair) parsed).getPrivateKeyInfo();
    }
    try {
      if (parsed instanceof PEMEncryptedKeyPair) {
        // This form takes each char for a byte, where openssl took the passphrase in UTF-8.
        char[] bytes = new String(passphrase.getBytes(UTF_8), ISO_8859_1).toCharArray();
        return ((PEMEncryptedKeyPair) parsed)
            .decryptKeyPair(new BcPEMDecryptorProvider(bytes))
            .getPrivateKeyInfo();
      }
      return ((PKCS8EncryptedPrivateKeyInfo) parsed)
          .decryptPrivateKeyInfo(
              new JcePKCSPBEInputDecryptorProviderBuilder()
                  .setProvider(new BouncyCastleProvider())
                  .build(passphrase.toCharArray()));
    } catch (IOException | PKCSException e) {
      throw badPassphrase(passphrase);
    }
  }

  static Unusable badPassphrase(String passphrase) {
    return new Unusable(
        "the key is encrypted, and "
            + (passphrase.isEmpty() ? "no passphrase was given" : "the passphrase is wrong")
            + "\nhint: put its passphrase in weir.source.key.password");
  }
}
