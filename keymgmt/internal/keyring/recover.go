package keyring

import (
	"context"
	"slices"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
)

// AcceptLoss implements keymgmt.AcceptLoss.
func AcceptLoss(ctx context.Context, c Config, user string) (cancelled []Destruction, err error) {
	c.Anchors, c.InUse = nil, true
	r, err := Open(ctx, c)
	if err != nil {
		return nil, err
	}
	if cancelled, err = r.cancelPending(ctx, user); err != nil {
		return nil, err
	}
	return cancelled, r.acceptAsItIs(ctx, user, 0)
}

func (r *Ring) acceptAsItIs(ctx context.Context, user string, after int64) error {
	era := max(r.now().UnixMilli(), after+1, r.Mark().era+1)
	return r.write(ctx, &header.Restoration{Act: r.act(user), Era: era})
}

// provenWhole reports whether the log passes every anchor, and one of them by more than an excuse.
func (r *Ring) provenWhole(ctx context.Context) bool {
	marks, err := r.readAnchors(ctx)
	vouches := func(m Mark) bool { return m.entries > 0 && m.era == r.Mark().era }
	return err == nil && r.checkAnchors(marks) == nil && slices.ContainsFunc(marks, vouches)
}

// cancelPending withdraws every order, since its cancellation may be among what was lost.
// An order can be given again, but a destruction cannot be undone.
func (r *Ring) cancelPending(ctx context.Context, user string) (cancelled []Destruction, err error) {
	for _, d := range r.Inventory().Destructions {
		if d.State != "pending" {
			continue
		}
		if err := r.Cancel(ctx, user, d.ID); err != nil {
			return nil, err
		}
		d.State = "cancelled"
		cancelled = append(cancelled, d)
	}
	return cancelled, nil
}

// restoreOrders brings the log's orders as far as a backup's. One that was pending at the
// export and is unknown to the log counts as cancelled.
func (r *Ring) restoreOrders(ctx context.Context, orders []header.Destruction) (cancelled []Destruction, err error) {
	for _, o := range orders {
		step := o.Step
		if r.orders[o.ID] == nil {
			if step == header.Order {
				o.Step = header.Cancel
				cancelled = append(cancelled, r.describeOrder(&order{o}))
			}
			if step != header.Destroy {
				continue
			}
			o.Nonce = r.act("").Nonce
			if err := r.writeOrder(ctx, o); err != nil {
				return nil, err
			}
		}
		if step != header.Order {
			if _, err := r.take(ctx, "", o.ID, step); err != nil {
				return nil, err
			}
		}
	}
	return cancelled, nil
}

// retireLostCatalogKey makes way for a new key if the backup was too old to bring back the newest.
func (r *Ring) retireLostCatalogKey(ctx context.Context) error {
	k := r.newestOf(header.Scope{Purpose: catalogPurpose})
	if k == nil {
		return nil
	}
	if lost, err := r.isLost(ctx, k); !lost {
		return err
	}
	return r.Rotate(ctx, record.ID{})
}
