package control

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

func TestFewTailsRunAtOnceAndNoUserHasThemAll(t *testing.T) {
	r := start(t)
	begin := func(ctx context.Context, user string) (func(int), error) {
		return (&caller{Service: r.Service, who: record.NewPrincipal(record.Identity{Name: user})}).beginTail(ctx)
	}
	for range maxTailsPerPool {
		must(begin(t.Context(), "ann"))
	}
	_, err := begin(t.Context(), "ann")
	weirtest.Says(t, fmt.Sprint(err), "3 streams already")
	done := must(begin(t.Context(), "bob"))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := begin(gone, "bob"); !errors.Is(err, context.Canceled) {
		t.Errorf("a fifth tail did not wait: %v", err)
	}
	done(0)
	must(begin(t.Context(), "bob"))
}
