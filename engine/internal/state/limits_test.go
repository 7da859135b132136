package state

import (
	"errors"
	"testing"
)

func TestAnEntryOver256MiBFailsItsStore(t *testing.T) {
	pool := NewPool(NewBudget(1<<30), "")
	defer func() { _ = pool.Close() }()
	store := pool.NewStore(false)
	if store.Table(0).Put([]byte("k"), make([]byte, 256<<20)); !errors.Is(store.Err(), errTooLarge) {
		t.Errorf("the error is %v", store.Err())
	}
}
