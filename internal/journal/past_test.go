package journal

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
)

func TestHistoryShowsEachWantedRevisionWithTheStateBeforeIt(t *testing.T) {
	r := newCluster().start(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		r.addRole(t, name)
	}
	must(r.NoteKeys(t.Context(), "keeper"))
	var got []string
	err := r.History(t.Context(), func(actor string, _ time.Time, before *catalog.State, changes []catalog.Change) error {
		got = append(got, fmt.Sprintf("%d by %s, after %d roles: %s", before.Revision+1, actor, len(before.Roles), summarize(changes)))
		return nil
	}, func(revision uint64) bool { return revision != 1 && revision != 3 })
	want := []string{"2 by admin, after 2 roles: put role:b", "4 by admin, after 4 roles: put role:d", "5 by keeper, after 5 roles: a change of keys"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	err = r.History(t.Context(), func(string, time.Time, *catalog.State, []catalog.Change) error { return errDown }, func(uint64) bool { return true })
	if !errors.Is(err, errDown) {
		t.Errorf("the visitor's error became %v", err)
	}
}
