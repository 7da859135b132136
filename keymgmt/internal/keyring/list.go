package keyring

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// An Inventory describes the keys. It holds no secret, and no subject's name.
type Inventory struct {
	// Keys leaves out those of subjects, which Subjects counts by stream.
	Keys         []KeyInfo
	Subjects     map[record.ID]int
	Destructions []Destruction
	// Signers are the ids of the signing keys, and Signing the one that this replica uses.
	Signers []string
	Signing string
	// Stranded counts the keys that are still to be rewrapped.
	Stranded int
	// Trouble is why this replica could not do what the log asks for, when it last tried.
	Trouble string
}

// A KeyInfo describes one data key.
type KeyInfo struct {
	ID          seal.KeyID
	Stream      record.ID
	Purpose     string
	Label       record.Label
	Epoch       uint64
	Created     time.Time
	WrappingKey string
	// State is "sealing", "opening", "doomed" or "destroyed"; in an Exported, "lost".
	State string
}

// A Destruction describes an order to destroy keys.
type Destruction struct {
	ID, Stream   record.ID
	User, What   string
	Ordered, Due time.Time
	Keys         int
	// State is "pending", "cancelled", "destroyed" or "complete". Between the last two,
	// Awaits lists the wrapping keys of which old versions are still to be deleted.
	State  string
	Awaits []string
}

// Inventory implements keymgmt.Keyring.Inventory.
func (r *Ring) Inventory() Inventory {
	signer, _ := r.newestSigner()
	inv := Inventory{Subjects: map[record.ID]int{}, Signing: signer.ID().String(), Trouble: *cmp.Or(r.trouble.Load(), new(string))}
	for _, p := range r.Trusted.Keys() {
		inv.Signers = append(inv.Signers, p.ID().String())
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	doomed := map[seal.KeyID]bool{}
	for _, o := range r.orders {
		inv.Destructions = append(inv.Destructions, r.describeOrder(o))
		for _, id := range o.ids() {
			doomed[id] = doomed[id] || o.Step == header.Order
		}
	}
	slices.SortFunc(inv.Destructions, func(a, b Destruction) int {
		return cmp.Or(a.Ordered.Compare(b.Ordered), bytes.Compare(a.ID[:], b.ID[:]))
	})
	for id, s := range r.streams {
		subjects := map[header.Tag]bool{}
		for _, k := range s.keys {
			if r.stranded(k) {
				inv.Stranded++
			}
			if k.Scope.Subject == (header.Tag{}) {
				inv.Keys = append(inv.Keys, r.describeKey(k, doomed[k.ID]))
			} else if k.live() {
				subjects[k.Scope.Subject] = true
				inv.Subjects[id] = len(subjects)
			}
		}
	}
	return inv
}

func (r *Ring) describeKey(k *dataKey, doomed bool) KeyInfo {
	info := KeyInfo{
		ID: k.ID, Stream: k.Scope.Stream, Purpose: k.Scope.Purpose, Label: k.Scope.Label, Epoch: k.Epoch, Created: k.Created.UTC(), State: "opening",
	}
	if len(k.copies) > 0 {
		info.WrappingKey = k.copies[len(k.copies)-1].wrap.name
	}
	switch {
	case !k.live():
		info.State = "destroyed"
	case doomed:
		info.State = "doomed"
	case k.Scope.Purpose != rootPurpose && r.newest[k.Scope] == k && r.sealing(k, r.config.Now()):
		info.State = "sealing"
	}
	return info
}

func (r *Ring) describeOrder(o *order) Destruction {
	ids := o.ids()
	d := Destruction{ID: o.ID, Stream: o.Stream, User: r.userOf(o.Act), What: o.What, Ordered: o.Time, Due: o.Due, Keys: len(ids)}
	switch o.Step {
	case header.Order:
		d.State = "pending"
	case header.Cancel:
		d.State = "cancelled"
	case header.Destroy:
		awaits := map[string]bool{}
		for _, id := range ids {
			for _, c := range r.keys[id].copies {
				awaits[c.wrap.key] = true
			}
		}
		if d.State, d.Awaits = "complete", slices.Sorted(maps.Keys(awaits)); len(awaits) > 0 {
			d.State = "destroyed"
		}
	}
	return d
}
