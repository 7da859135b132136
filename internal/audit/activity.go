package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on an Activity.
const (
	maxActs      = 1000
	maxAddresses = 1000
)

// An Activity is what the log holds against one user since some time, whether it acted
// itself or a token did that it had issued or been given.
type Activity struct {
	Logins    int64    `json:"logins"`
	Denials   int64    `json:"denials"`
	Addresses []string `json:"addresses"`
	Read      []Access `json:"read"`
	Written   []Access `json:"written"`
	// Acts are its changes, and its declassifying and reading of this log.
	Acts []Entry `json:"acts"`
	// Unlisted counts the acts beyond those, and the summarized events that may be the user's.
	Unlisted int64 `json:"unlisted,omitempty"`
	// Unreadable counts the records of the topic that could not be opened.
	Unreadable int `json:"unreadable,omitempty"`
}

// An Access is all that was read from, or written to, one partition.
type Access struct {
	Object string `json:"object"`
	// Partition is -1, and there are no ranges, where the log has only a summary.
	Partition int32 `json:"partition"`
	Records   int64 `json:"records"`
	// Ranges are offsets, from inclusive to exclusive. Past 16 the nearest are joined.
	Ranges [][2]int64 `json:"ranges"`
}

type place struct {
	kind      record.EventKind
	object    string
	partition int32
}

// Activity sums up a user's entries.
func (c *Chain) Activity(ctx context.Context, user string, since time.Time) (Activity, error) {
	a := Activity{Addresses: []string{}, Read: []Access{}, Written: []Access{}, Acts: []Entry{}}
	start, err := c.startFor(ctx, since)
	if err != nil {
		return a, err
	}
	accesses := map[place]*Access{}
	err = c.blocks(ctx, start, func(b block) error {
		if b.lines == nil {
			a.Unreadable++
		}
		for _, l := range b.lines {
			switch {
			case l.end().Before(since):
			case l.User == user || l.Subject == user:
				a.add(&l.Entry, accesses)
			case l.User == "" && l.Reason == reasonSummarized && (l.Kind == record.WasRead || l.Kind == record.WasWritten):
				a.Unlisted += max(l.Events, 1)
			}
		}
		return nil
	})
	for _, p := range slices.SortedFunc(maps.Keys(accesses), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.partition, b.partition))
	}) {
		if p.kind == record.WasRead {
			a.Read = append(a.Read, *accesses[p])
		} else {
			a.Written = append(a.Written, *accesses[p])
		}
	}
	return a, err
}

func (a *Activity) add(e *Entry, accesses map[place]*Access) {
	if host := hostOf(e.Peer); host != "" && e.Kind != record.LoginFailed && len(a.Addresses) < maxAddresses {
		if i, known := slices.BinarySearch(a.Addresses, host); !known {
			a.Addresses = slices.Insert(a.Addresses, i, host)
		}
	}
	switch e.Kind {
	case record.LoggedIn:
		a.Logins += max(e.Events, 1)
	case record.Denied, record.Refused:
		a.Denials += max(e.Events, 1)
	case record.WasRead, record.WasWritten:
		p := place{e.Kind, e.Object, -1}
		if e.Partition != nil {
			p.partition = *e.Partition
		}
		if accesses[p] == nil {
			accesses[p] = &Access{Object: p.object, Partition: p.partition, Ranges: [][2]int64{}}
		}
		accesses[p].add(e)
	case record.Changed, record.Declassified, record.Inspected, Trimmed:
		if len(a.Acts) < maxActs {
			a.Acts = append(a.Acts, *e)
		} else {
			a.Unlisted++
		}
	}
}

func (a *Access) add(e *Entry) {
	if a.Records += e.Count; e.From == nil || e.To == nil {
		return
	}
	at, _ := slices.BinarySearchFunc(a.Ranges, *e.From, func(r [2]int64, from int64) int { return cmp.Compare(r[0], from) })
	a.Ranges = slices.Insert(a.Ranges, at, [2]int64{*e.From, *e.To})
	for len(a.Ranges) > 1 {
		gap := func(i int) int64 { return a.Ranges[i+1][0] - a.Ranges[i][1] }
		nearest := 0
		for i := range len(a.Ranges) - 1 {
			if gap(i) < gap(nearest) {
				nearest = i
			}
		}
		if gap(nearest) > 0 && len(a.Ranges) <= maxRanges {
			return
		}
		a.Ranges[nearest][1] = max(a.Ranges[nearest][1], a.Ranges[nearest+1][1])
		a.Ranges = slices.Delete(a.Ranges, nearest+1, nearest+2)
	}
}
