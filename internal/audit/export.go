package audit

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirproxy/weir/internal/record"
)

// Export writes the log as JSON Lines, from the first block that reaches since. The last
// line signs all the others, so an export that ends early does not verify.
func (c *Chain) Export(ctx context.Context, w io.Writer, user string, since time.Time) error {
	if err := c.Sync(ctx); err != nil {
		return err
	}
	start, _, err := c.config.Topic.Bounds(ctx)
	if err != nil {
		return err
	}
	var (
		last       = c.own(Exported, "", nil)
		sum        = sha256.New()
		out        = bufio.NewWriter(io.MultiWriter(w, sum))
		before     = map[record.ID]Head{} // how far each chain had got where the export begins
		unreadable int
	)
	err = c.blocks(ctx, start, func(b block) (err error) {
		if b.lines == nil {
			unreadable++
		}
		begun := last.Count > 0 || b.reaches(since)
		for _, l := range b.lines {
			if !begun {
				l.passOver(before)
				continue
			}
			last.Count++
			_, _ = out.Write(l.text) // the error stays for the next call
			err = out.WriteByte('\n')
		}
		return err
	})
	if err = errors.Join(err, out.Flush()); err != nil {
		return err
	}
	last.User, last.Heads, last.Previous = user, sortedHeads(before), Hash(sum.Sum(nil))
	if unreadable > 0 {
		last.Reason = fmt.Sprintf("the topic held records that were edited or planted (%d), and the export leaves them out", unreadable)
	}
	text, err := sign(ctx, c.config.Keys, last)
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// passOver notes that l, and what it says was trimmed, need not follow.
func (l *line) passOver(heads map[record.ID]Head) {
	keepFurthest(heads, l.head())
	if l.Kind == Trimmed {
		for _, h := range l.Heads {
			keepFurthest(heads, h)
		}
	}
}

// IsLastLine reports whether text is the line that ends an export.
func IsLastLine(text []byte) bool {
	l, err := parseLine(text)
	return err == nil && l.Kind == Exported
}

// ErrOtherKey reports an export in which no signature at all is by the given keys.
var ErrOtherKey = errors.New("none of its signatures is by this key: the key is another installation's or is out of date, the JSON was reformatted, or the file is forged")

// AsUTF8 undoes what some shells do to output that they save: a byte order mark, or UTF-16.
func AsUTF8(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// VerifyFile checks an export. It forgives what editors and shells do to any text: a
// byte order mark, UTF-16, other line endings, blank lines and space at a line's ends.
func VerifyFile(r io.Reader, keys Verifier) (Report, error) {
	lines := bufio.NewScanner(AsUTF8(r))
	lines.Buffer(nil, maxLine)
	v, sum := newVerifier(keys), sha256.New()
	v.keysMayBeOld = true
	var last *line
	number := 0
	for lines.Scan() {
		number++
		text, where := bytes.TrimSpace(lines.Bytes()), fmt.Sprint("line ", number)
		if len(text) == 0 {
			continue
		}
		switch l, err := parseLine(text); {
		case last != nil:
			v.problem(Edited, where, "the file goes on after the line that ends an export")
		case err != nil:
			v.problem(Edited, where, "%v", err)
		case l.Version > Version && l.Kind == Exported && l.checkSignature(keys) == nil:
			return Report{}, errors.New("a later release wrote it\nhint: upgrade Weir")
		case l.Kind == Exported:
			last, l.text = l, bytes.Clone(text)
		default:
			v.check(l, where)
		}
		if last == nil {
			sum.Write(text)
			sum.Write([]byte{'\n'})
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Report{}, fmt.Errorf("line %d is over the limit of %d bytes, so this is not an export", number+1, maxLine)
	} else if err != nil {
		return Report{}, err
	}
	if last == nil && v.report.Entries == 0 {
		return Report{}, errors.New("it holds no audit entry\nhint: \"weir audit export\" writes such a file, one entry to a line")
	}
	return v.finishFile(last, Hash(sum.Sum(nil)))
}

func (v *verifier) finishFile(last *line, sum Hash) (Report, error) {
	var refused error
	if last != nil {
		refused = v.checkSignature(last)
	}
	sound := last != nil && refused == nil
	if v.goodSignatures == 0 && v.badSignatures > 0 {
		return Report{}, ErrOtherKey
	}
	if sound {
		v.excuse(last.Heads)
	}
	v.finish()
	switch {
	case last == nil:
		v.problem(Removed, "the end", "the signed line that ends an export is missing: the file was cut short")
	case !sound:
		v.problem(Edited, "the end", "the line that ends the export %s", v.whyUnsigned(refused))
	case last.Reason != "":
		v.problem(Edited, "the end", "%s", last.Reason)
	}
	// The chains say where the damage is. This finds what they cannot: the order between
	// chains, and an end for which nobody had vouched yet.
	if sound && last.Previous != sum && (len(v.report.Problems) == 0 || last.Reason != "") {
		damage := Edited
		if v.report.Entries < uint64(last.Count) {
			damage = Removed
		}
		v.problem(damage, "the end", "the file's %d entries are not the %d that were exported, in their order", v.report.Entries, last.Count)
	}
	return v.report, nil
}
