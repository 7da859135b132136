package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// maxProblems is how many a Report lists.
const maxProblems = 100

// A Damage is a way in which the log is not what was written.
type Damage string

// The kinds of damage.
const (
	Edited    Damage = "edited" // or planted
	Removed   Damage = "removed"
	Reordered Damage = "reordered"
	Repeated  Damage = "repeated"
)

// A Problem is one piece of damage.
type Problem struct {
	Damage Damage `json:"damage"`
	Where  string `json:"where"` // an offset of the topic, a line of the file, or "the end"
	What   string `json:"what"`
}

// A Report is what a verification found. The log is whole if it has no problems.
type Report struct {
	Entries  uint64        `json:"entries"`
	Chains   []ChainReport `json:"chains"`
	Problems []Problem     `json:"problems"`
	// Unlisted counts the problems beyond those.
	Unlisted int `json:"unlisted,omitempty"`
}

// A ChainReport describes one run of one replica.
type ChainReport struct {
	Chain   record.ID `json:"chain"`
	Replica string    `json:"replica,omitempty"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	Entries uint64    `json:"entries"`
	// Unsigned counts the entries after the last checkpoint.
	Unsigned uint64 `json:"unsigned"`
	// Stopped is false while the replica runs, and for good if it was killed.
	Stopped bool `json:"stopped"`
}

// Verify checks the whole topic.
func (c *Chain) Verify(ctx context.Context) (Report, error) {
	return c.verify(ctx, func(*verifier, block) {})
}

// verify shows each block to look before it checks it.
func (c *Chain) verify(ctx context.Context, look func(*verifier, block)) (Report, error) {
	v := newVerifier(freshKeys{ctx, c.config.Keys})
	if err := c.Sync(ctx); err != nil {
		return Report{}, err
	}
	var own Head
	err := c.locked(ctx, func() error {
		own = c.head
		return c.send(ctx)
	})
	if err != nil {
		return Report{}, err
	}
	start, _, err := c.config.Topic.Bounds(ctx)
	if err != nil {
		return Report{}, err
	}
	err = c.blocks(ctx, start, func(b block) error {
		look(v, b)
		where := fmt.Sprint("offset ", b.offset)
		if b.lines == nil {
			v.problem(Edited, where, "the record was edited or planted: %v", errUnreadable)
		}
		for _, l := range b.lines {
			v.check(l, where)
		}
		return nil
	})
	v.vouch(own, "this replica")
	return v.finish(), err
}

// freshKeys knows a signing key that another replica has only just made.
type freshKeys struct {
	ctx  context.Context
	keys *keymgmt.Keyring
}

func (f freshKeys) Verify(domain string, message, signature []byte) error {
	err := f.keys.Verify(domain, message, signature)
	if errors.Is(err, keymgmt.ErrUnknownSigner) && f.keys.Refresh(f.ctx) == nil {
		return f.keys.Verify(domain, message, signature)
	}
	return err
}

// A verifier follows every chain through lines that come in the order of storing.
type verifier struct {
	keys    Verifier
	report  Report
	chains  map[record.ID]*trail
	order   []*trail
	vouched map[record.ID]testimony // the furthest that each chain is known to have reached
	trimmed map[record.ID]Head      // and up to where it may be missing

	goodSignatures, badSignatures int
	keysMayBeOld                  bool // they come from a file, not from the key log
}

// A trail is what has been seen of one chain.
type trail struct {
	ChainReport
	head Head
	gaps []gap // in order
}

// A gap is entries that have not been seen, though a later one has. Both ends are in it.
type gap struct {
	from, to uint64
	where    string
}

type testimony struct {
	Head
	by string
}

func newVerifier(keys Verifier) *verifier {
	return &verifier{
		keys: keys, report: Report{Chains: []ChainReport{}, Problems: []Problem{}},
		chains: map[record.ID]*trail{}, vouched: map[record.ID]testimony{}, trimmed: map[record.ID]Head{},
	}
}

func (v *verifier) problem(damage Damage, where, format string, args ...any) {
	if len(v.report.Problems) == maxProblems {
		v.report.Unlisted++
		return
	}
	v.report.Problems = append(v.report.Problems, Problem{damage, where, fmt.Sprintf(format, args...)})
}

func (v *verifier) check(l *line, where string) {
	t := v.chains[l.Chain]
	if t == nil {
		t = &trail{ChainReport: ChainReport{Chain: l.Chain, First: l.Time}}
		v.chains[l.Chain], v.order = t, append(v.order, t)
	}
	switch next := t.head.Seq + 1; {
	case l.Seq > next:
		t.gaps = append(t.gaps, gap{next, l.Seq - 1, where})
	case l.Seq == next && l.Previous != t.head.Hash:
		v.problem(Edited, where, "entry %d of chain %s, which comes before this one, is not the entry that this one was linked to", t.head.Seq, l.Chain)
	case l.Seq < next && t.fill(l.Seq):
		v.problem(Reordered, where, "entry %d of chain %s comes after entry %d", l.Seq, l.Chain, t.head.Seq)
	case l.Seq < next:
		v.problem(Repeated, where, "entry %d of chain %s has been seen before", l.Seq, l.Chain)
		return
	}
	if l.Seq > t.head.Seq {
		t.head, t.Last = l.head(), l.end()
	}
	v.report.Entries, t.Entries, t.Unsigned = v.report.Entries+1, t.Entries+1, t.Unsigned+1
	v.heed(l, t, where)
}

// heed takes in what the log says about itself.
func (v *verifier) heed(l *line, t *trail, where string) {
	switch l.Kind {
	case Started:
		t.Replica = l.Reason
	case Stopped:
		t.Stopped = true
	case Trimmed:
		v.excuse(l.Heads)
		return
	case Checkpoint:
		if err := v.checkSignature(l); err != nil {
			v.problem(Edited, where, "the checkpoint at entry %d of chain %s %s", l.Seq, l.Chain, v.whyUnsigned(err))
			return
		}
		t.Unsigned = 0
	}
	for _, h := range l.Heads {
		v.vouch(h, fmt.Sprintf("entry %d of chain %s", l.Seq, l.Chain))
	}
}

func (v *verifier) checkSignature(l *line) error {
	err := l.checkSignature(v.keys)
	if err != nil {
		v.badSignatures++
	} else {
		v.goodSignatures++
	}
	return err
}

// whyUnsigned ends a sentence about a line whose signature was refused.
func (v *verifier) whyUnsigned(err error) string {
	if v.keysMayBeOld && errors.Is(err, keymgmt.ErrUnknownSigner) {
		return `is signed by a key that was not given: if the signing key has been rotated, fetch it again with "weir audit key"`
	}
	return "does not bear the gateway's signature"
}

func (v *verifier) vouch(h Head, by string) {
	if h.Seq > v.vouched[h.Chain].Seq {
		v.vouched[h.Chain] = testimony{h, by}
	}
}

func (v *verifier) excuse(heads []Head) {
	for _, h := range heads {
		keepFurthest(v.trimmed, h)
	}
}

func keepFurthest(heads map[record.ID]Head, h Head) {
	if h.Seq > heads[h.Chain].Seq {
		heads[h.Chain] = h
	}
}

// fill reports whether an entry was missing, and notes that it no longer is.
func (t *trail) fill(seq uint64) bool {
	i, _ := slices.BinarySearchFunc(t.gaps, seq, func(g gap, seq uint64) int { return cmp.Compare(g.to, seq) })
	if i == len(t.gaps) || t.gaps[i].from > seq {
		return false
	}
	g := t.gaps[i]
	rest := slices.DeleteFunc([]gap{{g.from, seq - 1, g.where}, {seq + 1, g.to, g.where}}, func(g gap) bool { return g.from > g.to })
	t.gaps = slices.Replace(t.gaps, i, i+1, rest...)
	return true
}

// reached returns how far each chain is known to have got, by any evidence so far.
func (v *verifier) reached() map[record.ID]Head {
	heads := map[record.ID]Head{}
	for _, t := range v.order {
		keepFurthest(heads, t.head)
	}
	for _, h := range v.trimmed {
		keepFurthest(heads, h)
	}
	for _, t := range v.vouched {
		keepFurthest(heads, t.Head)
	}
	return heads
}

func (v *verifier) finish() Report {
	for _, t := range v.order {
		v.report.Chains = append(v.report.Chains, t.ChainReport)
		for _, g := range t.gaps {
			if from := max(g.from, v.trimmed[t.Chain].Seq+1); from <= g.to {
				v.problem(Removed, g.where, "%s of chain %s should come before this", span(from, g.to), t.Chain)
			}
		}
	}
	for _, h := range sortedHeads(v.reached()) {
		seen, word := v.trimmed[h.Chain], v.vouched[h.Chain]
		if t := v.chains[h.Chain]; t != nil && t.head.Seq >= seen.Seq {
			seen = t.head
		}
		switch {
		case seen.Seq == 0:
			v.problem(Removed, "the end", "all of chain %s is missing, though %s saw it reach entry %d", h.Chain, word.by, word.Seq)
		case seen.Seq < word.Seq:
			v.problem(Removed, "the end", "chain %s ends at entry %d, though %s saw it reach entry %d", h.Chain, seen.Seq, word.by, word.Seq)
		case seen.Seq == word.Seq && seen.Hash != word.Hash:
			v.problem(Edited, "the end", "entry %d of chain %s is not the entry that %s saw", seen.Seq, h.Chain, word.by)
		}
	}
	return v.report
}

func span(from, to uint64) string {
	if from == to {
		return fmt.Sprint("entry ", from)
	}
	return fmt.Sprintf("entries %d to %d", from, to)
}
