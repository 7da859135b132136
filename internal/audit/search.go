package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

const (
	// MaxPage is the most entries that one search returns.
	MaxPage = 1000
	// pageTime is how long one search reads before it returns what it has.
	pageTime = 20 * time.Second
)

// Kinds lists every kind of entry in the topic.
var Kinds = []record.EventKind{
	record.LoggedIn, record.LoginFailed, record.Denied, record.WouldDeny, record.Refused, record.Changed,
	record.WasRead, record.WasWritten, record.Declassified, record.Withheld, record.InvalidRecord,
	record.ForgedEntry, record.Fault, record.Inspected, record.Emergency, Started, Stopped, Trimmed, Checkpoint,
}

// A Query chooses entries. What it leaves empty matches everything, but checkpoints
// are found only by their kind.
type Query struct {
	// User is a pattern for the user, or for the subject of its token.
	User  string             `json:"user,omitempty"`
	Kinds []record.EventKind `json:"kinds,omitempty"`
	// Object is a pattern too, such as "stream:exchange.*".
	Object string `json:"object,omitempty"`
	// Text is part of the reason, or a token's id.
	Text  string    `json:"text,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"` // exclusive

	// After is the Next of the page before.
	After string `json:"after,omitempty"`
	// Limit is at most MaxPage, which zero stands for.
	Limit int `json:"limit,omitempty"`
}

// A Page is some entries, in the order in which they were stored.
type Page struct {
	Entries []Entry `json:"entries"`
	// Next is set if there may be more, even when the page is short.
	Next string `json:"next,omitempty"`
	// Unreadable counts the records on the way that could not be opened.
	Unreadable int `json:"unreadable,omitempty"`
}

// Check says why a query makes no sense.
func (q *Query) Check() error {
	for _, kind := range q.Kinds {
		if !slices.Contains(Kinds, kind) {
			return fmt.Errorf("%.40q is not a kind of entry\nhint: choose from %q", kind, Kinds)
		}
	}
	if q.Object != "" {
		if _, err := record.ParseObject(q.Object); err != nil {
			return err
		}
	}
	switch _, err := parseCursor(q.After); {
	case err != nil:
		return err
	case q.Limit < 0 || q.Limit > MaxPage:
		return fmt.Errorf("a page holds from 1 to %d entries", MaxPage)
	case max(len(q.User), len(q.Object), len(q.Text)) > maxReason:
		return fmt.Errorf("a user, object or text to search for has at most %d bytes", maxReason)
	case !q.Until.IsZero() && !q.Since.Before(q.Until):
		return fmt.Errorf("nothing lies between %s and %s\nhint: since must come before until", q.Since.Format(time.RFC3339), q.Until.Format(time.RFC3339))
	}
	return nil
}

func (q *Query) matches(e *Entry) bool {
	is := func(pattern, text string) bool { return text != "" && catalog.Match(pattern, text) }
	return (slices.Contains(q.Kinds, e.Kind) || len(q.Kinds) == 0 && e.Kind != Checkpoint) &&
		(q.User == "" || is(q.User, e.User) || is(q.User, e.Subject)) &&
		(q.Object == "" || is(q.Object, e.Object)) &&
		(strings.Contains(e.Reason, q.Text) || e.Token == q.Text) &&
		!e.end().Before(q.Since) && (q.Until.IsZero() || e.Time.Before(q.Until))
}

// A cursor is the place of the next entry to look at.
type cursor struct {
	offset int64
	index  int
}

func (c cursor) String() string { return fmt.Sprintf("%d.%d", c.offset, c.index) }

func parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	_, _ = fmt.Sscanf(text, "%d.%d", &c.offset, &c.index) // the comparison below decides
	if c.String() != text || c.offset < 0 || c.index < 0 {
		return c, fmt.Errorf("%.40q is not a place in the audit log\nhint: pass what the last page gave", text)
	}
	return c, nil
}

// Search returns a page of the entries that match a query that was checked. It takes
// the topic as it finds it: Verify says whether that is whole.
func (c *Chain) Search(ctx context.Context, q Query) (Page, error) {
	page := Page{Entries: []Entry{}}
	if q.Limit == 0 {
		q.Limit = MaxPage
	}
	if o, err := record.ParseObject(q.Object); err == nil {
		q.Object = o.String()
	}
	after, err := parseCursor(q.After)
	if err == nil {
		err = c.store(ctx)
	}
	if err != nil {
		return page, err
	}
	start, err := c.startFor(ctx, q.Since)
	if err != nil {
		return page, err
	}
	deadline := time.Now().Add(pageTime)
	err = c.blocks(ctx, max(start, after.offset), func(b block) error {
		if b.lines == nil {
			page.Unreadable++
		}
		for i, l := range b.lines {
			if b.offset == after.offset && i < after.index || !q.matches(&l.Entry) {
				continue
			}
			if len(page.Entries) == q.Limit {
				page.Next = cursor{b.offset, i}.String()
				return errEnough
			}
			page.Entries = append(page.Entries, l.Entry)
		}
		if time.Now().After(deadline) {
			page.Next = cursor{offset: b.offset + 1}.String()
			return errEnough
		}
		return nil
	})
	return page, err
}
