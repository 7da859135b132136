package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/client/rows"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

func TestRecordsWithoutKeysKeepTheirOrderInSmallBatches(t *testing.T) {
	c := startCluster(t)
	var in strings.Builder
	const count = 2*roundRecords + 7
	for i := range count {
		fmt.Fprintf(&in, "{\"n\":%d,\"pad\":\"%050d\"}\n", i, 0)
	}
	c.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		produce := request.(*kmsg.ProduceRequest)
		var batch kmsg.RecordBatch
		err := batch.ReadFrom(produce.Topics[0].Partitions[0].Records)
		plain := must(kgo.DefaultDecompressor().Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&7)))
		if err != nil || produce.Acks != -1 || batch.ProducerID < 0 || len(plain) > maxBatchBytes {
			t.Errorf("a batch has acks %d, producer %d and %d bytes; %v", produce.Acks, batch.ProducerID, len(plain), err)
		}
		return nil, nil, false
	})
	tally, err := c.produce(Template{Topic: "three"}, strings.NewReader(in.String()), rows.Options{}, func(Tally) {})
	if want := (Tally{Stored: count, Bytes: int64(in.Len() - count)}); err != nil || tally != want {
		t.Fatalf("got %+v, %v; want %+v", tally, err, want)
	}
	got := must(c.consume(everything("three")))
	if words(got) != strings.Join(strings.Fields(in.String()), " ") || got[count-1].Offset != count-1 {
		t.Error("the records are not in order on one partition")
	}
}

func TestTheLargestRowFitsWithTheLargestHeaders(t *testing.T) {
	c := startCluster(t)
	template := must(NewTemplate("one", "insert", []string{"h=" + strings.Repeat("x", maxHeaderBytes-6)}))
	_, err := c.produce(template, strings.NewReader(strings.Repeat("x", rows.MaxBytes)), rows.Options{Format: rows.Lines}, func(Tally) {})
	c.check(err)
}

func TestDeletingKeyedRowsSendsTombstonesWhereJavaWouldPutThem(t *testing.T) {
	c := startCluster(t)
	_, err := c.produce(must(NewTemplate("three", "delete", []string{"why=a=b"})), strings.NewReader("id,n\nfoobar,1\n"), rows.Options{Key: "id"}, func(Tally) {})
	c.check(err)
	r := must(c.consume(everything("three")))[0]
	const murmur2 = -790332482 & 0x7fffffff // of "foobar"
	if string(r.Key) != "foobar" || r.Value != nil || r.Partition != murmur2%3 || fmt.Sprintf("%s", r.Headers) != "[{why a=b} {weir-op delete}]" {
		t.Errorf("got %+v", r)
	}
}

func TestAPipesBadRowLeavesExactlyTheRowsBeforeItStored(t *testing.T) {
	c := startCluster(t)
	tally, err := c.produce(Template{Topic: "one"}, strings.NewReader("{}\n[1]\noops\n{}\n"), rows.Options{}, func(Tally) {})
	if expectError(t, err, "line 3"); tally.Stored != 2 {
		t.Errorf("got %+v", tally)
	}
	c.expect(everything("one"), "{} [1]")
}

func TestMistakesAtTheStartAreNamed(t *testing.T) {
	c := startCluster(t)
	good := *c.profile
	_, otherCA, _ := selfSigned(t)
	hangsUp := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			conn.Close()
		}
	}()
	defer hangsUp.Close()
	for _, step := range []struct {
		topic, want string
		spoil       func()
	}{
		{"absent", `"absent": there is no such stream`, func() {}},
		{"one", "hint: check the profile's user and password", func() { c.profile.Password = "hunter3" }},
		{"one", "is not trusted", func() { c.profile.CA = otherCA }},
		{"one", hangsUp.Addr().String(), func() { c.profile.Bootstrap = hangsUp.Addr().String() }},
		{"one", "cannot reach the gateway at " + good.Bootstrap, c.Close},
	} {
		*c.profile = good
		step.spoil()
		_, err := NewProducer(c.context(), c.profile, Template{Topic: step.topic})
		expectError(t, err, step.want)
		_, err = c.consume(everything(step.topic))
		expectError(t, err, step.want)
	}
}

func TestARefusedLoginShowsTheGatewaysReason(t *testing.T) {
	c := startCluster(t)
	c.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("wrong user or password")
		return response, nil, true
	})
	_, err := NewProducer(c.context(), c.profile, Template{Topic: "one"})
	expectError(t, err, "refused the login: wrong user or password\nhint: check the profile's user and password")
}

// refuseWrites answers every produce request from now on with an error.
func (c *cluster) refuseWrites(code *kerr.Error, reason string) {
	c.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		topic, response := request.(*kmsg.ProduceRequest).Topics[0], request.ResponseKind().(*kmsg.ProduceResponse)
		partition := kmsg.NewProduceResponseTopicPartition()
		partition.ErrorCode, partition.ErrorMessage = code.Code, &reason
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{partition}}}
		return response, nil, true
	})
}

// openPipe yields its first line, and stays open for more.
func openPipe(t *testing.T, first string) (io.Reader, io.WriteCloser) {
	in, out := io.Pipe()
	t.Cleanup(func() { out.Close() })
	return io.MultiReader(strings.NewReader(first), in), out
}

func TestARefusalEndsAnOpenPipeWithTheGatewaysReason(t *testing.T) {
	c := startCluster(t)
	in, more := openPipe(t, "{}\n")
	tally, err := c.produce(Template{Topic: "one"}, in, rows.Options{}, func(Tally) {
		c.refuseWrites(kerr.InvalidRecord, "the stream requires signed records\x1b[2J\nhint: sign them")
		fmt.Fprintln(more, "{}")
	})
	const want = `cannot write to "one": the stream requires signed records\x1b[2J` + "\nhint: sign them"
	if fmt.Sprint(err) != want || !errors.Is(err, kerr.InvalidRecord) || tally != (Tally{Stored: 1, Bytes: 2}) {
		t.Errorf("got %+v, %q", tally, err)
	}
}

func TestAUserWhoMayWriteNowhereIsToldWhichRightItLacks(t *testing.T) {
	c := startCluster(t)
	c.ControlKey(int16(kmsg.InitProducerID), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
		response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		return response, nil, true
	})
	_, err := c.produce(Template{Topic: "one"}, strings.NewReader("{}\n"), rows.Options{}, func(Tally) {})
	expectError(t, err, "no right to insert into it\nhint: its owner can give that with \"weir grant insert stream:one ")
}

func TestAWriteThatIsNeverSettledIsCountedAsUnsure(t *testing.T) {
	c := startCluster(t)
	c.refuseWrites(kerr.RequestTimedOut, "the key provider is down")
	producer := must(NewProducer(c.context(), c.profile, Template{Topic: "one"}))
	defer producer.Close()
	producer.patience = 3 * time.Second
	tally, err := producer.Send(c.context(), must(rows.Open(c.context(), strings.NewReader("{}\n"), rows.Options{})), func(Tally) {})
	if expectError(t, err, "the key provider is down"); tally != (Tally{Unsure: 1}) {
		t.Errorf("got %+v", tally)
	}
}

func TestAnInterruptEndsAnIdlePipeWithAnExactCount(t *testing.T) {
	c := startCluster(t)
	ctx, interrupt := context.WithCancel(c.context())
	in, _ := openPipe(t, "{}\n{\"half")
	producer := must(NewProducer(ctx, c.profile, Template{Topic: "one"}))
	defer producer.Close()
	tally, err := producer.Send(ctx, must(rows.Open(ctx, in, rows.Options{})), func(Tally) { interrupt() })
	if !errors.Is(err, ErrInterrupted) || tally != (Tally{Stored: 1, Bytes: 2}) {
		t.Errorf("got %+v, %v", tally, err)
	}
}

func TestProducingRidesOutARestart(t *testing.T) {
	rideOutARestart(startCluster(t, kfake.DataDir(t.TempDir())))
}

func TestSigningRidesOutARestart(t *testing.T) {
	c := startCluster(t, kfake.DataDir(t.TempDir()))
	c.signAsSource()
	rideOutARestart(c)
}

func rideOutARestart(c *cluster) {
	in, more := openPipe(c.t, "a\n")
	_, err := c.produce(Template{Topic: "one"}, in, rows.Options{Format: rows.Lines}, func(tally Tally) {
		if tally.Stored == 1 {
			c.Close()
			fmt.Fprintln(more, "b")
			more.Close()
			port := int(netip.MustParseAddrPort(c.profile.Bootstrap).Port())
			c.Cluster = must(kfake.NewCluster(append(c.options, kfake.Ports(port))...))
		}
	})
	c.check(err)
	c.expect(everything("one"), "a b")
}

func TestASourceKeySignsAndStillHearsReasons(t *testing.T) {
	c := startCluster(t)
	c.signAsSource()
	c.store("one", "a b")
	got := must(c.consume(everything("one")))
	signed := slices.ContainsFunc(got, func(r *kgo.Record) bool {
		return slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == record.HeaderRun })
	})
	if words(got) != "a b" || !signed {
		t.Errorf("got %q, signed: %v", words(got), signed)
	}
	c.refuseWrites(kerr.TopicAuthorizationFailed, "the key is not the source's")
	_, err := c.produce(Template{Topic: "one"}, strings.NewReader("{}\n"), rows.Options{}, func(Tally) {})
	expectError(t, err, `cannot write to "one": the key is not the source's`)
}

func (c *cluster) signAsSource() {
	c.profile.SourceKey = write(c.t, filepath.Join(c.t.TempDir(), "source.pem"), must(run.GenerateKey("ed25519")))
}

// A replay is a connection that yields fixed bytes.
type replay struct {
	net.Conn
	*bytes.Reader
}

func (r replay) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 7)]) }

func FuzzListeningInChangesNothing(f *testing.F) {
	body := (&kmsg.ProduceResponse{Version: 9}).AppendTo([]byte{0, 0, 0, 1, 0})
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn := &overheard{Conn: replay{Reader: bytes.NewReader(sent)}, reasons: new(reasons)}
		conn.versions.Store(uint32(1), int16(9))
		if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("got %x, %v", got, err)
		}
	})
}
