package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	indexMagic = "weirhix"
	lockSuffix = ".lock"
	format     = 1
	purpose    = "history" // of the keys that seal indexes

	frameHeader = 8
	linkBytes   = 16
	// slack is how many entries an index may have beyond thrice its segments, before it is written afresh.
	slack = 1000
)

var errIndexDamaged = errors.New("it is damaged\nhint: restore it from a backup, or copy the history's files from another replica")

// An entry is one change to an index.
type entry struct {
	// Revision, in the first, is that of a catalog which had the history.
	Revision uint64 `json:"revision,omitempty"`
	// Loose are blocks that are about to be written. They are deleted unless a segment comes to have them.
	Loose []file `json:"loose,omitempty"`
	// Put replaces the segments that have its offsets, whose blocks are then loose.
	Put *Segment `json:"put,omitempty"`
}

// An index is a log of entries, and the segments that they leave. One goroutine at a time changes it.
// No file is ever deleted that it has not named, so losing an index loses no block.
type index struct {
	path     string
	history  record.ID
	keys     *keymgmt.Keyring
	revision uint64
	loose    map[file]bool

	guard   *os.File // locked for as long as the index is open
	size    int64
	entries int
	link    []byte // the end of the last entry, which the next is bound to

	mu       sync.RWMutex
	segments map[int32][]*Segment // what a reader has got of one of these stays as it was
}

func openIndex(ctx context.Context, path string, history record.ID, keys *keymgmt.Keyring, revision uint64) (_ *index, err error) {
	x := &index{path: path, history: history, keys: keys, loose: map[file]bool{}, segments: map[int32][]*Segment{}}
	if x.guard, err = os.OpenFile(path+lockSuffix, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	var stored []byte
	if err = lock(x.guard); err == nil {
		stored, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		x.revision = revision
		err = x.rewrite(ctx)
	} else if err == nil {
		err = x.replay(ctx, stored)
	}
	if err != nil {
		x.close()
		return nil, fmt.Errorf("cannot open the index %s: %w", path, err)
	}
	return x, nil
}

func (x *index) close() { _ = x.guard.Close() } // nothing was written to it

func (x *index) context(link []byte) []byte {
	return slices.Concat([]byte("history index "), x.history[:], link)
}

// replay leaves out a last entry that a crash has torn. Damage anywhere else is an error.
func (x *index) replay(ctx context.Context, stored []byte) error {
	rest, ok := bytes.CutPrefix(stored, []byte(indexMagic))
	switch {
	case ok && len(rest) > 0 && rest[0] > format:
		return seal.ErrNewer
	case !ok || len(rest) == 0 || rest[0] != format:
		return errIndexDamaged
	}
	for rest = rest[1:]; ; {
		x.size = int64(len(stored) - len(rest))
		sealed, after, err := cutFrame(rest)
		var e entry
		if err == nil {
			err = x.openEntry(ctx, sealed, &e)
		}
		if errors.Is(err, errIndexDamaged) && x.entries > 0 && len(bytes.TrimLeft(after, "\x00")) == 0 {
			return nil
		} else if err != nil {
			return err
		}
		x.apply(e, true)
		x.entries, x.link, rest = x.entries+1, slices.Clone(sealed[len(sealed)-linkBytes:]), after
	}
}

// cutFrame also returns what follows a frame that is damaged, as far as that can be told.
func cutFrame(b []byte) (sealed, rest []byte, err error) {
	switch {
	case len(b) < frameHeader:
		return nil, nil, errIndexDamaged
	case crc32.ChecksumIEEE(b[:4]) != binary.BigEndian.Uint32(b[4:]):
		return nil, b[frameHeader:], errIndexDamaged
	case int64(binary.BigEndian.Uint32(b)) > int64(len(b)-frameHeader):
		return nil, nil, errIndexDamaged
	}
	end := frameHeader + int(binary.BigEndian.Uint32(b))
	return b[frameHeader:end], b[end:], nil
}

func (x *index) openEntry(ctx context.Context, sealed []byte, e *entry) error {
	var envelope seal.Envelope
	if !envelope.Parse(sealed) {
		return errIndexDamaged
	}
	key, err := x.keys.LookupPurpose(ctx, purpose, envelope.Key)
	var plain []byte
	if err == nil {
		plain, err = key.OpenEntry(x.context(x.link), &envelope)
	}
	if errors.Is(err, keymgmt.ErrUnknownKey) || errors.Is(err, seal.ErrInvalid) {
		return errIndexDamaged
	} else if err != nil {
		return err
	}
	return json.Unmarshal(plain, e)
}

func (x *index) appendFrames(ctx context.Context, dst, link []byte, entries []entry) (_, lastLink []byte, err error) {
	key, err := x.keys.PurposeKey(ctx, purpose)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		plain, _ := json.Marshal(e) // plain data cannot fail
		sealed := key.SealEntry(x.context(link), plain)
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(sealed)))
		dst = append(binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[len(dst)-4:])), sealed...)
		link = sealed[len(sealed)-linkBytes:]
	}
	return dst, link, nil
}

// add returns once the entries would outlast a crash.
func (x *index) add(ctx context.Context, entries ...entry) error {
	frames, link, err := x.appendFrames(ctx, nil, x.link, entries)
	if err != nil {
		return err
	}
	if err := x.append(frames); err != nil {
		return err
	}
	x.size, x.entries, x.link = x.size+int64(len(frames)), x.entries+len(entries), link
	for _, e := range entries {
		x.apply(e, false)
	}
	return nil
}

// append first cuts off whatever a failure has left.
func (x *index) append(frames []byte) error {
	out, err := os.OpenFile(x.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer out.Close()
	if err := out.Truncate(x.size); err != nil {
		return err
	}
	if _, err = out.WriteAt(frames, x.size); err == nil {
		err = out.Sync()
	}
	if err != nil {
		// An entry that lasted after all would name blocks that are about to be deleted.
		return errors.Join(err, out.Truncate(x.size))
	}
	return nil
}

// apply works in place only while nobody reads.
func (x *index) apply(e entry, inPlace bool) {
	x.revision = max(x.revision, e.Revision)
	for _, f := range e.Loose {
		x.loose[f] = true
	}
	s := e.Put
	if s == nil {
		return
	}
	all := x.segmentsOf(s.Partition)
	first, end := after(all, s.From), after(all, s.To)
	for _, old := range all[first:end] {
		for _, f := range old.files() {
			x.loose[f] = true
		}
	}
	for _, f := range s.files() {
		delete(x.loose, f)
	}
	if s.empty() && first > 0 && all[first-1].empty() {
		first, s = first-1, &Segment{Partition: s.Partition, From: all[first-1].From, To: s.To, Absent: s.Absent || all[first-1].Absent}
	}
	if s.empty() && end < len(all) && all[end].empty() {
		end, s = end+1, &Segment{Partition: s.Partition, From: s.From, To: all[end].To, Absent: s.Absent || all[end].Absent}
	}
	if first < len(all) && !inPlace {
		all = slices.Clone(all)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments[s.Partition] = slices.Replace(all, first, end, s)
}

// after finds the first segment that has an offset, or a later one.
func after(all []*Segment, offset int64) int {
	i, _ := slices.BinarySearchFunc(all, offset, func(s *Segment, offset int64) int { return cmp.Compare(s.To-1, offset) })
	return i
}

func (s *Segment) files() (files []file) {
	for _, c := range s.Clusters {
		for _, b := range c.Blocks {
			files = append(files, file{c.Level, b.ID})
		}
	}
	return files
}

func (x *index) segmentsOf(partition int32) []*Segment {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.segments[partition]
}

func (x *index) all() (all []*Segment) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, partition := range slices.Sorted(maps.Keys(x.segments)) {
		all = append(all, x.segments[partition]...)
	}
	return all
}

func (x *index) has(s *Segment) bool {
	all := x.segmentsOf(s.Partition)
	i := after(all, s.From)
	return i < len(all) && all[i] == s
}

// rewrite replaces the log with the shortest that says the same.
func (x *index) rewrite(ctx context.Context) error {
	entries := []entry{{Revision: x.revision, Loose: slices.Collect(maps.Keys(x.loose))}}
	for _, s := range x.all() {
		entries = append(entries, entry{Put: s})
	}
	whole, link, err := x.appendFrames(ctx, append([]byte(indexMagic), format), nil, entries)
	if err != nil {
		return err
	}
	if err = writeDurably(x.path+".new", whole); err == nil {
		err = os.Rename(x.path+".new", x.path)
	}
	if err != nil {
		_ = os.Remove(x.path + ".new") // the next try overwrites it anyway
		return err
	}
	x.size, x.entries, x.link = int64(len(whole)), len(entries), link
	return syncDir(filepath.Dir(x.path))
}
