// Package proof is what a check of a stream finds, and the receipt for one record.
// It needs no key of the gateway's and no broker.
package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// MaxFindings is how many findings a page or a report lists. The rest are counted.
const MaxFindings = 1000

// A Kind is a kind of finding.
type Kind string

// The kinds of finding.
const (
	BadSeal      Kind = "bad seal"      // altered, moved or planted
	BadSignature Kind = "bad signature" // its run is incomplete, or does not verify
	Gap          Kind = "gap"
	Repeat       Kind = "repeat"
	Reordering   Kind = "reordering"
	// Unordered is a reordering among records that were signed one by one. It fails no
	// check, since a producer's own threads cause it.
	Unordered Kind = "unordered"
)

// A Finding is something wrong with a stored stream. It holds no part of a payload.
type Finding struct {
	Kind      Kind   `json:"kind"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Source    string `json:"source,omitempty"`
	Message   string `json:"message"`
}

// Counts sorts the records that were looked at. Each is in one count besides Records.
type Counts struct {
	Records int64 `json:"records"`
	// Signed records have a good seal and a good source signature, and Unsigned ones a good seal alone.
	Signed   int64 `json:"signed"`
	Unsigned int64 `json:"unsigned"`
	// Unproven records have a good seal, and a signature that can no longer be checked:
	// its key, session header or neighbours are gone, or are at another site.
	Unproven int64 `json:"unproven"`
	// Bare records were stored while the stream was not protected.
	Bare      int64 `json:"bare"`
	Destroyed int64 `json:"destroyed"`
	Bad       int64 `json:"bad"`
}

func (c *Counts) add(other Counts) {
	c.Records += other.Records
	c.Signed += other.Signed
	c.Unsigned += other.Unsigned
	c.Unproven += other.Unproven
	c.Bare += other.Bare
	c.Destroyed += other.Destroyed
	c.Bad += other.Bad
}

// Findings lists the first MaxFindings, and counts them all.
type Findings struct {
	Findings []Finding      `json:"findings"`
	Found    map[Kind]int64 `json:"found"`
}

// Add notes one finding.
func (f *Findings) Add(finding Finding) {
	if f.Found == nil {
		f.Found = map[Kind]int64{}
	}
	if f.Found[finding.Kind]++; len(f.Findings) < MaxFindings {
		f.Findings = append(f.Findings, finding)
	}
}

// A Stretch is consecutive numbers of one session, stored in that order in one partition.
type Stretch struct {
	Source  string    `json:"source"`
	Session record.ID `json:"session"`
	Bound   bool      `json:"bound"` // the session numbers each partition by itself
	First   uint64    `json:"first"`
	Count   uint64    `json:"count"`
	Offset  int64     `json:"offset"` // of the first
}

func (s Stretch) end() uint64 { return s.First + s.Count }

// A Cursor says where a check goes on. The zero value is the beginning.
type Cursor struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// End is where the partition ended when its check began, so that a busy one is finished too.
	End int64 `json:"end"`
}

// A Page is the check of part of one partition.
type Page struct {
	Counts
	Findings
	Stretches []Stretch `json:"stretches"`
	// Trimmed says that the partition has lost its oldest records, and Thinned that it
	// may rightly lack any others.
	Trimmed bool    `json:"trimmed"`
	Thinned bool    `json:"thinned"`
	End     int64   `json:"end"`  // where the partition's check ends
	Next    *Cursor `json:"next"` // nil after the last page
}

// A Report is the check of a whole stream.
type Report struct {
	Stream string `json:"stream"`
	OK     bool   `json:"ok"`
	Counts
	Findings
	Sources []string `json:"sources"`
	// GapsChecked is false if compaction, or the like, makes a missing number mean nothing.
	GapsChecked bool `json:"gaps_checked"`
}

// Check asks for page after page, and then compares the numbers that sources signed.
func Check(ctx context.Context, stream string, page func(context.Context, Cursor) (Page, error)) (Report, error) {
	r := Report{Stream: stream, Sources: []string{}, Findings: Findings{[]Finding{}, map[Kind]int64{}}, GapsChecked: true}
	numbers := ledger{series: map[series][]placed{}, trimmed: map[int32]bool{}, ends: map[int32]int64{}}
	for at := new(Cursor); at != nil; {
		p, err := page(ctx, *at)
		if err != nil {
			return r, fmt.Errorf("cannot verify %q: %w", stream, err)
		}
		r.add(p.Counts)
		r.Findings.Findings = append(r.Findings.Findings, p.Findings.Findings[:min(len(p.Findings.Findings), MaxFindings-len(r.Findings.Findings))]...)
		for kind, count := range p.Found {
			r.Found[kind] += count
		}
		r.GapsChecked = r.GapsChecked && !p.Thinned
		numbers.add(at.Partition, p)
		at = p.Next
	}
	if r.GapsChecked && numbers.lacksAcrossPartitions() {
		if err := numbers.lookAgain(ctx, page); err != nil {
			return r, fmt.Errorf("cannot verify %q: %w", stream, err)
		}
	}
	numbers.judge(&r)
	slices.SortStableFunc(r.Findings.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	r.OK = len(r.Found) == 0 || len(r.Found) == 1 && r.Found[Unordered] > 0
	return r, nil
}
