package batch

import (
	"fmt"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestFiltersMasksAndViewsActOnEachRecordOfABlock(t *testing.T) {
	f := start(t, api.Settings{})
	log := quotes(0, "vhvhhhhhvv")
	f.write(f.topic, log[:4], log[4:7], log[7:])
	view := f.Name("dear")
	_, err := f.owner.Control().CreateView(f.Context(), api.CreateView{Name: view, On: f.topic, Selection: api.Selection{Where: "price > 1 AND price < 9"}})
	f.Must(err)
	masked := quotes(0, "vhvhhhhhvv")
	for price := range masked {
		masked[price].Value = []byte(quote("ACME", price, "***"))
	}

	basic := f.basic()
	f.wantRecords("basic", basic.Read(f.topic, 4), masked, 0, 2, 8, 9)
	f.wantRecords("basic, in the view", basic.Read(view, 2), masked, 2, 8)
	f.wantRecords("the owner, in the view", f.owner.Read(view, 7), log, span(2, 9)...)
	f.wantRecords("the owner", f.owner.Read(f.topic, 10), log, span(0, 10)...)
}

var levels = map[rune]string{'p': "public", 'i': "internal", 's': "secret"}

// labelled makes a record for each letter, with that level.
func labelled(letters string) []record.Record {
	records := make([]record.Record, len(letters))
	for i, letter := range letters {
		records[i] = quotes(i, "v")[0]
		records[i].Headers.Add("weir-label", []byte(levels[letter]))
	}
	return records
}

func (f *fixture) cleared(level string) *rig.User {
	u := f.User(level+"-reader", "read stream:"+f.Name("*"))
	_, err := f.Admin.Control().AlterUser(f.Context(), u.Name, api.AlterUser{Clearance: &level})
	f.Must(err)
	return u
}

func TestEachClearanceGetsItsPartOfABatchWithMixedLabels(t *testing.T) {
	f := start(t, api.Settings{})
	const letters = "sipspiiss" + "ss" + "pis"
	log := labelled(letters)
	f.write(f.topic, log[:9], log[9:11], log[11:])
	for level, want := range map[string][]int64{"public": {2, 4, 11}, "internal": {1, 2, 4, 5, 6, 11, 12}, "secret": span(0, len(log))} {
		reader := f.cleared(level)
		got := reader.Read(f.topic, len(want))
		f.wantRecords(level, got, log, want...)
		for _, r := range got {
			if label := rig.Header(r, "weir-label"); letters[r.Offset] != 'p' && label != levels[rune(letters[r.Offset])] {
				t.Errorf("%s: offset %d has the label %q", level, r.Offset, label)
			}
		}
		f.wantRecords(level+", from inside", f.readFrom(reader, f.topic, want[1], len(want)-1), log, want[1:]...)
	}
}

// Each label counts its own epochs. So a label that is first used after a rotation is
// an epoch behind, and destroying the first epoch takes one block of a batch.
func TestDestroyingAKeyTakesItsBlocksAndLeavesTheRestOfTheirBatch(t *testing.T) {
	f := start(t, api.Settings{})
	reader := f.cleared("secret")
	for letters, left := range map[string][]int64{"ii" + "sisis" + "i": {3, 5, 7}, "ss" + "sisis" + "s": {2, 4, 6, 7}} {
		topic, log := f.stream(letters, api.Settings{}), labelled(letters)
		f.write(topic, log[:2])
		_, err := f.Admin.Control().RotateKeys(f.Context(), api.RotateKeys{Streams: []string{topic}})
		f.Must(err)
		f.write(topic, log[2:7], log[7:])
		f.wantRecords("before", reader.Read(topic, len(log)), log, span(0, len(log))...)

		lost := int64(len(log) - len(left))
		order := api.DestroyKeys{Stream: topic, FirstEpoch: 1, LastEpoch: 1, Grace: "0s", Confirm: true}
		plan, err := f.Admin.Control().PlanDestruction(f.Context(), order)
		f.Must(err)
		if len(plan.Losses) != 1 || plan.Losses[0].Records != lost || plan.Losses[0].From != 0 {
			t.Errorf("%s: the plan warns of %+v, and %d records go", letters, plan.Losses, lost)
		}
		_, err = f.Admin.Control().DestroyKeys(f.Context(), order)
		f.Must(err)
		weirtest.Eventually(t, "the destruction", func() bool {
			keys, err := f.Admin.Control().Keys(f.Context(), topic)
			return err == nil && keys.Destructions[0].State != "pending"
		})
		f.wantRecords(fmt.Sprint("what is left of ", letters), reader.Read(topic, len(left)), log, left...)
		f.wantCounts(topic, proof.Counts{Records: int64(len(log)), Unsigned: int64(len(left)), Destroyed: lost})
	}
}
