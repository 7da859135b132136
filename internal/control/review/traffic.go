package review

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/record"
)

const maxLine = 4 << 20

var maxTrafficPairs = MaxPairs // a test lowers it

// Traffic counts what each user did, or tried to do, to each object.
type Traffic map[string]map[record.Object]map[record.Right]int64

// ReadTraffic reads an audit log that was exported as JSON Lines. It checks no signature.
func ReadTraffic(r io.Reader) (Traffic, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	traffic, pairs, number := Traffic{}, 0, 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		var e struct { // what matters here of an audit.Entry
			Version      int `json:"v"`
			Kind         record.EventKind
			User, Object string
			Right        record.Right
			Events       int64
		}
		if json.Unmarshal(line, &e) != nil || e.Kind == "" {
			return nil, fmt.Errorf("line %d is not an entry of the audit log\nhint: give the JSON Lines that \"weir audit export\" writes", number)
		}
		if e.Version > audit.Version {
			return nil, fmt.Errorf("line %d was written by a later release\nhint: upgrade Weir", number)
		}
		if e.User == "" || e.Right == "" || e.Object == "" || e.Kind == record.Fault {
			continue
		}
		object, err := record.ParseObject(e.Object)
		if err != nil {
			continue // a summary of many objects, or a name that policy was never asked about
		}
		if traffic[e.User] == nil {
			traffic[e.User] = map[record.Object]map[record.Right]int64{}
		}
		if traffic[e.User][object] == nil {
			if pairs++; pairs > maxTrafficPairs {
				return nil, fmt.Errorf("line %d: the traffic is over the limit of %d pairs of user and object\nhint: export a shorter time", number, maxTrafficPairs)
			}
			traffic[e.User][object] = map[record.Right]int64{}
		}
		traffic[e.User][object][e.Right] += max(e.Events, 1)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over the limit of %d bytes", number, maxLine)
	case err != nil:
		return nil, err
	case pairs == 0:
		return nil, errors.New("it records no read, write or denial, so it could show no change\nhint: export a time in which the gateway was used")
	}
	return traffic, nil
}

// Recorded compares only what was done or tried.
func (c Comparison) Recorded(ctx context.Context, traffic Traffic) ([]Change, error) {
	users := slices.DeleteFunc(slices.Sorted(maps.Keys(traffic)), func(name string) bool { return !chosen(c.Who, record.User.Named(name).String()) })
	singly := c.heedsActiveRoles()
	return each(ctx, users, func(user string) ([]Change, error) {
		used := traffic[user]
		objects := slices.DeleteFunc(inOrder(slices.Collect(maps.Keys(used))), func(o record.Object) bool { return !chosen(c.Objects, o.String()) })
		changes, err := c.compare(ctx, subjectOf(record.User.Named(user)), singly, objects)
		return counted(changes, used), err
	})
}

// counted keeps the changes that concern some use.
func counted(changes []Change, used map[record.Object]map[record.Right]int64) (kept []Change) {
	for _, change := range changes {
		object, _ := record.ParseObject(change.Object) // it was made from an object
		right, detail, _ := strings.Cut(change.What, " ")
		change.Uses = used[object][record.Right(right)]
		if right == "clearance" {
			for _, rights := range used {
				change.Uses += rights[record.Read]
			}
		} else if detail == "" && right != string(record.Discover) && (change.Before == "denied" || change.After == "denied") {
			// A client that may not discover a topic gets no further, so that is all that was recorded.
			change.Uses += used[object][record.Discover]
		}
		if change.Uses > 0 {
			kept = append(kept, change)
		}
	}
	return kept
}
