package failover

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// rediscover is the option that docs/clients.md asks for. While franz-go resends a commit,
// nothing else makes it learn that its coordinator is now at another replica's address.
var rediscover = kgo.MetadataMaxAge(10 * time.Second)

func TestACommitFindsAnotherReplica(t *testing.T) {
	for name, connect := range map[string]func(*rig.User, kgo.Opt) *kgo.Client{
		"directly":          func(u *rig.User, id kgo.Opt) *kgo.Client { return u.Client(id, rediscover) },
		"through a sidecar": func(u *rig.User, id kgo.Opt) *kgo.Client { return u.Signing(id) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			notes := r.Stream("notes", api.Settings{})
			app, other := r.User("app", "read,write stream:"+notes), r.AddReplica()
			other.Stop() // so that the client begins at the first
			c := connect(app.At(r.Replica, other), kgo.TransactionalID(r.Name("app")))
			r.Must(c.BeginTransaction())
			r.Produce(c, notes, "written before")
			r.Must(other.Start())
			r.Stop()

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r.Must(c.EndTransaction(ctx, kgo.TryCommit))
			got, err := r.Poll(app.At(other).Client(kgo.ConsumeTopics(notes), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 1)
			if err != nil || len(got) != 1 || string(got[0].Value) != "written before" {
				t.Errorf("got %q, %v", rig.Values(got), err)
			}
		})
	}
}
