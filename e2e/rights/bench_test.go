package rights

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// BenchmarkGrantGoesLive runs from asking one replica for a grant until another serves a
// fetch by it, among 10,000 users, 1,000 roles, 10,000 streams and 100,000 grants.
func BenchmarkGrantGoesLive(b *testing.B) {
	r := rig.Start(b)
	topic := r.Stream("notes", api.Settings{})
	r.Produce(r.User("writer", "write stream:"+topic).Client(), topic, "x")
	reader := r.Nobody("reader")

	name := func(prefix string, i int) string { return fmt.Sprint(prefix, i) }
	var changes []catalog.Change
	for i := range 10_000 {
		changes = append(changes,
			catalog.Change{PutRole: &catalog.Role{Name: name("r", i%1000)}},
			catalog.Change{PutUser: &catalog.User{Name: name("u", i), ID: record.NewID(), Roles: []string{name("r", i%1000)}}},
			catalog.Change{PutStream: &catalog.Stream{Name: name("s", i), ID: record.NewID(), Owner: "writer", Seal: catalog.SealNone, OnInvalid: catalog.Halt}})
	}
	for i := range 100_000 {
		changes = append(changes, catalog.Change{Grant: &catalog.Grant{Right: record.Read, Object: record.Stream.Named(name("s", i%10_000)), To: record.Role.Named(name("r", i/100))}})
	}
	state, err := node.OpenState(r.Context(), r.Config)
	r.Must(err)
	for entry := range slices.Chunk(changes, 3000) {
		_, err := state.Journal.Commit(r.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) { return entry, nil })
		r.Must(err)
	}
	state.Close()

	s := openSession(r, reader.At(r.AddReplica()), topic)
	for b.Loop() {
		r.Grant("user:reader", "read stream:"+topic)
		s.await(true)
		b.StopTimer()
		r.Revoke("user:reader", "read stream:"+topic)
		s.await(false)
		b.StartTimer()
	}
}
