package control

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

var (
	batched     = api.Settings{Seal: "batch"}
	compacted   = api.Settings{Compacted: new(true)}
	uncompacted = api.Settings{Compacted: new(false)}
)

func (r *replica) alter(name string, to api.Settings) (api.StreamDetail, error) {
	return r.admin.AlterStream(r.t.Context(), name, api.AlterStream{Settings: to, Confirmed: true})
}

func (r *replica) compactAround(topic string) {
	check(r.cluster.SetConfig(r.t.Context(), topic, map[string]string{cleanupPolicy: "compact"}))
}

func TestWhatCannotGoWithBatchesIsRefusedBeforeTheBrokerChanges(t *testing.T) {
	r := start(t)
	r.stream("ticks", batched)
	r.stream("orders", sealed)
	before := must(r.cluster.Topics(t.Context()))
	for cause, settings := range map[string]api.Settings{
		"both compacted and":   compacted,
		"a block hides them":   {Config: map[string]string{cleanupPolicy: "delete,compact"}},
		"key for each subject": {Subject: new("customer.id")},
		"end to end":           {EndToEnd: true},
		"a mirror cannot":      {MirrorOf: "east:0123456789abcdef0123456789abcdef"},
	} {
		settings.Seal, settings.Partitions = "batch", 9
		refused(t, errOf(r.admin.CreateStream(t.Context(), api.CreateStream{Name: "new", Settings: settings})), 400, cause)
		refused(t, errOf(r.alter("orders", settings)), 400, cause)
		refused(t, errOf(r.alter("ticks", settings)), 400, cause)
	}
	equal(t, must(r.cluster.Topics(t.Context())), before)
	refused(t, errOf(r.admin.Reseal(t.Context(), "ticks", func(api.Resealed) {})), 400, "sealed by batch")
}

func TestSealModesChangeWithABoundaryOnlyToAndFromNone(t *testing.T) {
	r := start(t)
	r.stream("ticks", plain)
	r.produce("ticks", 0, 2)
	refused(t, errOf(r.admin.AlterStream(t.Context(), "ticks", api.AlterStream{Settings: batched})), 428, "needs confirming")
	boundary := []api.Period{{To: []int64{2}}}
	for _, mode := range []api.Settings{batched, sealed, batched} {
		shown := must(r.admin.AlterStream(t.Context(), "ticks", api.AlterStream{Settings: mode, Confirmed: !r.state().Streams["ticks"].Protected()}))
		equal(t, shown.Seal, mode.Seal)
		equal(t, shown.Unprotected, boundary)
		equal(t, shown.Config, map[string]string{maxMessageBytes: "8388608", cleanupPolicy: "delete"})
		if mode.Seal == "batch" {
			mentions(t, shown.Warnings, "how alike its records are", "a mirror of it")
		}
	}
	equal(t, must(r.alter("ticks", plain)).Unprotected, append(boundary, api.Period{From: []int64{2}}))
	refused(t, errOf(r.alter("ticks", compacted)), 400, "sealed by batch")
}

func TestSwitchToBatchesAsksTheBrokerAboutCompaction(t *testing.T) {
	r := start(t)
	r.stream("ticks", sealed)
	r.compactAround("ticks")
	refused(t, errOf(r.alter("ticks", batched)), 409, "add --compacted=false")
	equal(t, r.state().Streams["ticks"].EverBatched(), false)

	shown := must(r.alter("ticks", api.Settings{Seal: "batch", Compacted: new(false)}))
	equal(t, shown.Seal+" "+shown.Config[cleanupPolicy], "batch delete")
}

func TestStreamThatHadBatchesIsCompactedOnlyOnceEmpty(t *testing.T) {
	r := start(t)
	r.stream("ticks", api.Settings{Seal: "batch", Partitions: 2})
	// Replicas would still be writing blocks, so being empty now proves nothing.
	refused(t, errOf(r.alter("ticks", api.Settings{Seal: "record", Compacted: new(true)})), 400, "once the topic is empty")
	r.produce("ticks", 1, 3)
	must(r.alter("ticks", sealed))
	must(r.alter("ticks", api.Settings{OnInvalid: "skip"}))
	refused(t, errOf(r.alter("ticks", compacted)), 400, "sealed by batch")
	equal(t, must(r.topic(t.Context(), "ticks")).Compacted, false)

	var ends kadm.Offsets
	ends.AddOffset("ticks", 1, 3, -1)
	check(must(r.broker.DeleteRecords(t.Context(), ends)).Error())
	equal(t, must(r.alter("ticks", compacted)).Config[cleanupPolicy], "compact")
	equal(t, r.state().Streams["ticks"].EverBatched(), false)
}

func TestTopicIsNotTakenForEmptyWhileAReplicaMayStoreABlock(t *testing.T) {
	r := start(t)
	other := r.join("second")
	other.inFlight.Store(r.stream("ticks", batched).Revision)
	must(r.alter("ticks", sealed))

	old := r.state().Streams["ticks"]
	next := *old
	next.Compacted = true
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err := (&caller{Service: r.Service}).forgetBlocks(ctx, old, &next)
	equal(t, errors.Is(err, context.DeadlineExceeded) && next.WasBatched, true)

	r.produce("ticks", 0, 1)
	other.inFlight.Store(0)
	refused(t, errOf(r.alter("ticks", compacted)), 400, "sealed by batch")
}

func TestSwitchToBatchesWaitsUntilEveryReplicaRefusesCompaction(t *testing.T) {
	r := start(t)
	other := r.join("second")
	other.inFlight.Store(r.stream("ticks", sealed).Revision)
	done := r.beginSwitch(t.Context(), "ticks", batched, (*catalog.Stream).EverBatched)
	r.user("meanwhile")
	equal(t, len(done), 0)
	other.inFlight.Store(0)
	check(<-done)
}

func TestCompactionAtTheBrokerIsShownAndItsRemedyWorks(t *testing.T) {
	r := start(t)
	r.stream("is", batched)
	r.stream("was", batched)
	must(r.alter("was", sealed))
	r.stream("never", sealed)
	for _, name := range []string{"is", "was", "never"} {
		r.compactAround(name)
	}
	equal(t, len(must(r.CompactedBlocks(t.Context()))), 2)
	mentions(t, must(r.admin.Stream(t.Context(), "is")).Warnings, "every write is refused")
	for _, name := range []string{"is", "was"} {
		mentions(t, must(r.admin.Stream(t.Context(), name)).Warnings, "timestamps", "weir stream alter "+name+" --compacted=false")
		equal(t, must(r.admin.AlterStream(t.Context(), name, api.AlterStream{Settings: uncompacted})).Warnings, nil)
	}
	equal(t, len(must(r.CompactedBlocks(t.Context()))), 0)
}

func TestBrokerIsNotAskedAboutCompactionWithoutBatches(t *testing.T) {
	r := start(t)
	r.stream("orders", sealed)
	ended, cancel := context.WithCancel(t.Context()) // no request can succeed
	cancel()
	equal(t, errOf(r.CompactedBlocks(ended)), nil)
	r.stream("ticks", batched)
	equal(t, errors.Is(errOf(r.CompactedBlocks(ended)), context.Canceled), true)
}
