package keymgmt_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/keymgmt"
)

func TestAWriteWaitsTenSecondsForItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := open(t, keymgmt.Config{Provider: hookedProvider{keystore, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}})
		start := time.Now()
		if _, err := ring.StreamKey(t.Context(), quotes, "", 1); err == nil || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
