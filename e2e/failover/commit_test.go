package failover

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestACommitThroughASidecarFindsAnotherReplica(t *testing.T) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	app, other := r.User("app", "read,write stream:"+notes), r.AddReplica()
	other.Stop() // so that the sidecar begins at the first
	c := app.At(r.Replica, other).Signing(kgo.TransactionalID(r.Name("app")))
	r.Must(c.BeginTransaction())
	r.Produce(c, notes, "written before")
	r.Must(other.Start())
	r.Stop()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.Must(c.EndTransaction(ctx, kgo.TryCommit))
	got := app.At(other).Read(notes, 1, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if len(got) != 1 || string(got[0].Value) != "written before" {
		t.Errorf("got %q", rig.Values(got))
	}
}
