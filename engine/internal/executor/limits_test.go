package executor

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/engine/internal/state"
	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/plan"
)

type discard struct{}

func (discard) Row([]typed.Value, bool)                    {}
func (discard) Reject([]typed.Field, []typed.Value, error) {}
func (discard) Pace() error                                { return nil }

func TestAPartitionThatIsComputedAnewStopsTheJobPast256MiB(t *testing.T) {
	pool := state.NewPool(state.NewBudget(1<<20), "")
	defer func() { _ = pool.Close() }()
	q, err := plan.SQL("SELECT 1", plan.Catalog{})
	if err != nil {
		t.Fatal(err)
	}
	room := make([]byte, 256<<20+1) // stands for the rows that are loaded already, and is hardly touched
	for loaded, want := range map[int]error{256 << 20: nil, 256<<20 + 1: errPartition} {
		store := pool.NewStore(false)
		job, err := New(q, store, discard{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		r := recomputedRows{table: store.Table(0), loaded: loadedRows{arena: room[:loaded]}}
		r.n = &node{job: job}
		r.table.Put([]byte("partition, row"), nil)
		if r.load([]byte("partition")) != (want == nil) || !errors.Is(job.Err(), want) {
			t.Errorf("after %d bytes the error is %v", loaded, job.Err())
		}
	}
}
