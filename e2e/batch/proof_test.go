package batch

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt/run"
)

var signed = api.Settings{Signatures: api.Required}

// signedAsOneRun returns a batch as the owner's batch signer makes it.
func (f *fixture) signedAsOneRun(values ...string) []byte {
	batch, _ := rig.Signed(f.t, run.NewSigner(f.owner.Name, f.owner.Key, time.Now), f.topic, rig.Records(values...))
	return batch
}

// wantReceipt gets a record's receipt, and checks it with only the source's key.
func (f *fixture) wantReceipt(offset int, value string) {
	f.t.Helper()
	receipt := filepath.Join(f.t.TempDir(), "receipt.json")
	rig.Run(f.t, f.owner, 0, "verify", f.topic, "--receipt", receipt, "--offset", strconv.Itoa(offset))
	out, _ := rig.Run(f.t, f.owner, 0, "receipt", receipt, "--key", filepath.Join(f.PublicKeys(f.owner), "owner.pub"))
	weirtest.Says(f.t, out, value, "offset "+strconv.Itoa(offset))
}

// wantBelieved has a subscriber check the signatures of the records from an offset on.
func (f *fixture) wantBelieved(from int64, values ...string) {
	f.t.Helper()
	subscriber, err := source.NewSubscriber(source.EndToEnd{Sources: f.PublicKeys(f.owner)})
	f.Must(err)
	records := f.readFrom(f.owner, f.topic, from, len(values), kgo.ClientID(source.ClientID))
	same(f.t, "the subscriber", rig.Values(records), values)
	for _, r := range records {
		m := kafka.Message{Topic: r.Topic, Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, kafka.Header(h))
		}
		if signed, err := subscriber.Open(&m); err != nil || signed.Source != f.owner.Name {
			f.t.Errorf("the subscriber finds %+v at offset %d: %v", signed, r.Offset, err)
		}
	}
}

var words = []string{"alpha", "bravo", "charlie", "delta", "echo", "foxtrot"}

func TestSignaturesCanBeProvedFromInsideABlock(t *testing.T) {
	for name, publish := range map[string]func(*fixture){
		"sidecar": func(f *fixture) {
			producer := f.owner.Signing(kgo.ManualFlushing())
			f.Flush(producer, forClient(f.topic, rig.Records(words[:4]...))...)
			f.Flush(producer, forClient(f.topic, rig.Records(words[4:]...))...)
		},
		"runs of one": func(f *fixture) {
			records := f.owner.SignedAlone(f.t, f.topic, words...)
			f.write(f.topic, records[:4], records[4:])
		},
		"a run across labels": func(f *fixture) {
			records := labelled("sipsip")
			for i := range records {
				records[i].Value = []byte(words[i])
			}
			f.Flush(f.owner.Signing(kgo.ManualFlushing()), forClient(f.topic, records)...)
			// Only now, since nobody writes below their clearance.
			_, err := f.Admin.Control().AlterUser(f.Context(), f.owner.Name, api.AlterUser{Clearance: new("secret")})
			f.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, signed)
			publish(f)
			f.wantCounts(f.topic, proof.Counts{Records: 6, Signed: 6})
			f.wantReceipt(1, words[1])
			f.wantBelieved(2, words[2:]...)
		})
	}
}

func TestACapturedRunIsNotStoredAgainAfterARestart(t *testing.T) {
	for name, capture := range map[string]func(*fixture) []byte{
		"one run":     func(f *fixture) []byte { return f.signedAsOneRun(words...) },
		"runs of one": func(f *fixture) []byte { return rig.Batch(f.owner.SignedAlone(f.t, f.topic, words...)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, signed)
			captured := capture(f)
			f.store(f.writer, f.topic, 0, f.signedAsOneRun("before"), captured)
			f.Stop()
			f.Must(f.Start())

			answer := f.Send(f.owner.Client(), f.topic, 0, captured)
			reason := *cmp.Or(answer.ErrorMessage, new(""))
			// What is signed alone is retried byte for byte, so it is told its offset.
			if name == "runs of one" && (answer.ErrorCode != 0 || answer.BaseOffset != 1) ||
				name == "one run" && (answer.ErrorCode != kerr.InvalidRecord.Code || !strings.Contains(reason, "replay")) {
				t.Errorf("the replay gets offset %d and %v: %s", answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode), reason)
			}
			f.wantCounts(f.topic, proof.Counts{Records: 7, Signed: 7})
		})
	}
}

func TestVerifyFindsABatchThatTheBrokerRepeats(t *testing.T) {
	f := start(t, signed)
	f.store(f.writer, f.topic, 0, f.signedAsOneRun(words...))
	f.replant(f.topic, 0, f.unpack(f.StoredBatches(f.topic, 0)[0]))
	if report := f.verify(f.topic, 1); report.Found[proof.Repeat] != 1 || len(report.Found) != 1 {
		t.Errorf("weir verify finds %+v", report.Findings)
	}
}

// The broker keeps the whole batch, so the gateway must leave out what was deleted of it.
func TestDeletingRecordsUpToTheMiddleOfABatchLeavesItsRest(t *testing.T) {
	f := start(t, signed)
	f.store(f.writer, f.topic, 0, f.signedAsOneRun(words[:5]...), f.signedAsOneRun(words[5]))
	var before kadm.Offsets
	before.AddOffset(f.topic, 0, 2, -1)
	deleted, err := kadm.NewClient(f.writer).DeleteRecords(f.Context(), before)
	f.Must(cmp.Or(err, deleted.Error()))

	got := f.owner.Read(f.topic, 4)
	same(t, "the offsets", offsets(got), span(2, 6))
	same(t, "the values", rig.Values(got), words[2:])
	if report := f.verify(f.topic, 0); report.Records != 4 || report.Signed+report.Unproven != 4 {
		t.Errorf("weir verify counts %+v", report.Counts)
	}
	f.wantReceipt(2, words[2])
	f.wantBelieved(2, words[2:]...)
	rig.Run(t, f.owner, 1, "verify", f.topic, "--receipt", filepath.Join(t.TempDir(), "receipt.json"), "--offset", "1")

	want := strings.Join(words[2:], "\n") + "\n"
	if out, _ := rig.Run(t, f.owner, 0, "consume", f.topic, "--from-beginning", "--until-end"); out != want {
		t.Errorf("weir consume prints %q", out)
	}
	f.Stop()
	if out, _ := rig.Run(t, f.owner, 0, "open", f.topic, "-c", f.ConfigFile()); out != want {
		t.Errorf("weir open prints %q", out)
	}
}
