package io.github.weirproxy.source;

import java.io.IOException;
import java.util.Set;
import java.util.function.Supplier;
import org.bouncycastle.asn1.ASN1Encodable;
import org.bouncycastle.asn1.ASN1ObjectIdentifier;
import org.bouncycastle.asn1.edec.EdECObjectIdentifiers;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.sec.SECObjectIdentifiers;
import org.bouncycastle.asn1.x9.ECNamedCurveTable;
import org.bouncycastle.asn1.x9.X9ObjectIdentifiers;
import org.bouncycastle.crypto.CryptoException;
import org.bouncycastle.crypto.digests.SHA256Digest;
import org.bouncycastle.crypto.engines.RSABlindedEngine;
import org.bouncycastle.crypto.params.AsymmetricKeyParameter;
import org.bouncycastle.crypto.params.ECDomainParameters;
import org.bouncycastle.crypto.params.ECPrivateKeyParameters;
import org.bouncycastle.crypto.params.ECPublicKeyParameters;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.RSAKeyParameters;
import org.bouncycastle.crypto.params.RSAPrivateCrtKeyParameters;
import org.bouncycastle.crypto.signers.DSADigestSigner;
import org.bouncycastle.crypto.signers.ECDSASigner;
import org.bouncycastle.crypto.signers.Ed25519Signer;
import org.bouncycastle.crypto.signers.PSSSigner;
import org.bouncycastle.crypto.util.PrivateKeyFactory;
import org.bouncycastle.crypto.util.SubjectPublicKeyInfoFactory;
import org.bouncycastle.math.ec.FixedPointCombMultiplier;
import org.bouncycastle.operator.DefaultAlgorithmNameFinder;
import org.bouncycastle.util.encoders.Hex;

/** A source's long-term private key. It prints as its fingerprint. */
final class SourceKey {
  private static final int MIN_RSA_BITS = 2048;
  private static final int MAX_RSA_BITS = 8192;
  private static final int PSS_SALT_BYTES = 32;
  private static final Set<ASN1Encodable> CURVES =
      Set.of(
          SECObjectIdentifiers.secp256r1,
          SECObjectIdentifiers.secp384r1,
          SECObjectIdentifiers.secp521r1);
  private static final String HINT =
      "\nhint: \"openssl genpkey -algorithm ed25519 -out FILE\" makes a key that will do";

  private final AsymmetricKeyParameter secret;
  private final Supplier<org.bouncycastle.crypto.Signer> scheme;
  private final byte[] fingerprint;

  SourceKey(PrivateKeyInfo info) throws IOException {
    checkType(info);
    secret = PrivateKeyFactory.createKey(info);
    AsymmetricKeyParameter open;
    if (secret instanceof RSAPrivateCrtKeyParameters) {
      open = publicHalf((RSAPrivateCrtKeyParameters) secret);
      scheme = () -> new PSSSigner(new RSABlindedEngine(), new SHA256Digest(), PSS_SALT_BYTES);
    } else if (secret instanceof ECPrivateKeyParameters) {
      open = publicHalf((ECPrivateKeyParameters) secret);
      scheme = () -> new DSADigestSigner(new ECDSASigner(), new SHA256Digest());
    } else {
      open = ((Ed25519PrivateKeyParameters) secret).generatePublicKey();
      scheme = Ed25519Signer::new;
    }
    byte[] der = SubjectPublicKeyInfoFactory.createSubjectPublicKeyInfo(open).getEncoded();
    fingerprint = Leaf.sha256().digest(der);
  }

  static Unusable wrongType(String name) {
    return new Unusable(
        "the key's type is "
            + name
            + ", and must be RSA, ECDSA on P-256, P-384 or P-521, or Ed25519"
            + HINT);
  }

  private static void checkType(PrivateKeyInfo info) {
    ASN1ObjectIdentifier algorithm = info.getPrivateKeyAlgorithm().getAlgorithm();
    ASN1Encodable curve = info.getPrivateKeyAlgorithm().getParameters();
    if (algorithm.equals(X9ObjectIdentifiers.id_ecPublicKey)) {
      if (!(curve instanceof ASN1ObjectIdentifier)) {
        throw wrongType("ECDSA on a curve without a name");
      }
      if (!CURVES.contains(curve)) {
        throw wrongType("ECDSA on " + ECNamedCurveTable.getName((ASN1ObjectIdentifier) curve));
      }
    } else if (!algorithm.equals(PKCSObjectIdentifiers.rsaEncryption)
        && !algorithm.equals(EdECObjectIdentifiers.id_Ed25519)) {
      throw wrongType(new DefaultAlgorithmNameFinder().getAlgorithmName(algorithm));
    }
  }

  private static AsymmetricKeyParameter publicHalf(RSAPrivateCrtKeyParameters key) {
    int bits = key.getModulus().bitLength();
    if (bits < MIN_RSA_BITS || bits > MAX_RSA_BITS) {
      throw new Unusable(
          "the RSA key has " + bits + " bits, and must have from "
              + MIN_RSA_BITS + " to " + MAX_RSA_BITS + HINT);
    }
    return new RSAKeyParameters(false, key.getModulus(), key.getPublicExponent());
  }

  private static AsymmetricKeyParameter publicHalf(ECPrivateKeyParameters key) {
    ECDomainParameters curve = key.getParameters();
    return new ECPublicKeyParameters(
        new FixedPointCombMultiplier().multiply(curve.getG(), key.getD()), curve);
  }

  /** Returns the SHA-256 of the public key, as PKIX in DER. */
  byte[] fingerprint() {
    return fingerprint.clone();
  }

  byte[] sign(byte[] message) {
    org.bouncycastle.crypto.Signer signer = scheme.get();
    signer.init(true, secret);
    signer.update(message, 0, message.length);
    try {
      return signer.generateSignature();
    } catch (CryptoException e) {
      throw new IllegalStateException("cannot sign a session header with " + this, e);
    }
  }

  @Override
  public String toString() {
    return "source key " + Hex.toHexString(fingerprint);
  }

  /** Says why a key cannot serve, in words for its owner. */
  static final class Unusable extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    Unusable(String cause) {
      super(cause);
    }
  }
}
