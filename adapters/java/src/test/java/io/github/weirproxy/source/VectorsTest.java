package io.github.weirproxy.source;

import static io.github.weirproxy.source.Vectors.HEX;
import static io.github.weirproxy.source.Vectors.bytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import io.github.weirproxy.source.Vectors.Sent;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

class VectorsTest {
  private static final Gson JSON = new GsonBuilder().setPrettyPrinting().create();

  record SignedSet(String key, String session, List<String> runs) {}

  @Test
  void theSharedVectorsAreWhatJavaSigns() throws IOException {
    JsonObject s = Vectors.read("vectors.json").getAsJsonObject().getAsJsonObject("session");
    Session session =
        new Session(
            s.get("source").getAsString(),
            Vectors.key("ed25519"),
            bytes(s, "id"),
            bytes(s, "run_key_seed"),
            s.get("not_before").getAsLong(),
            s.get("not_after").getAsLong());
    assertArrayEquals(bytes(s, "header"), session.header());
    for (JsonObject v : Vectors.section("records")) {
      Sent r = Vectors.recordOf(v);
      byte[] seed = bytes(v, "seed");
      byte[] root = Leaf.hash(seed, r.key(), r.value(), r.headers().toArray());
      byte[] run =
          session.run(r.topic(), v.get("signed").getAsLong(), v.get("number").getAsLong(), seed, root);
      assertArrayEquals(bytes(v, "run"), run, v.get("name").getAsString());
    }
  }

  @Test
  void aRecordThatSaysTwoThingsIsRefused() throws IOException {
    Signer signer = new Signer("exchange", Vectors.key("ed25519"), System::currentTimeMillis);
    for (JsonObject v : Vectors.section("refused")) {
      Sent r = Vectors.recordOf(v);
      assertThrows(
          IllegalArgumentException.class,
          () -> signer.sign(r.topic(), r.key(), r.value(), r.headers()),
          v.get("name").getAsString());
    }
  }

  @Test
  void whatEachLanguageSignedVerifies() throws Exception {
    List<SignedSet> own = new ArrayList<>();
    for (String key : Vectors.KEY_NAMES) {
      Signer signer = new Signer("exchange", Vectors.key(key), System::currentTimeMillis);
      List<Sent> records = records();
      records.forEach(r -> signer.sign(r.topic(), r.key(), r.value(), r.headers()));
      List<String> runs = records.stream().map(r -> HEX.formatHex(r.header("weir-run"))).toList();
      own.add(new SignedSet(key, HEX.formatHex(records.get(0).header("weir-session")), runs));
    }
    check("this run", own);
    if ("1".equals(System.getenv("WEIR_WRITE_VECTORS"))) {
      Files.writeString(Vectors.SHARED.resolve("signed-by-java.json"), JSON.toJson(own) + "\n");
    }
    for (String language : List.of("go", "java", "python")) {
      String name = "signed-by-" + language + ".json";
      check(name, List.of(JSON.fromJson(Vectors.read(name), SignedSet[].class)));
    }
  }

  private static void check(String name, List<SignedSet> sets) throws Exception {
    assertEquals(Vectors.KEY_NAMES, sets.stream().map(SignedSet::key).toList(), name);
    for (SignedSet set : sets) {
      byte[] session = HEX.parseHex(set.session());
      List<byte[]> runs = set.runs().stream().map(HEX::parseHex).toList();
      List<Sent> records = new ArrayList<>(records());
      assertTrue(Vectors.verify(set.key(), session, runs, records), name + ", " + set.key());
      Collections.swap(records, 0, 1);
      assertFalse(Vectors.verify(set.key(), session, runs, records), name + ", " + set.key());
    }
  }

  private static List<Sent> records() throws IOException {
    return Vectors.section("records").stream().map(Vectors::recordOf).toList();
  }
}
