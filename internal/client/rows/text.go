package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var byteOrderMark = []byte("\ufeff")

// A charset is how an input's text is encoded. The zero value is UTF-8.
type charset struct{ encoding encoding.Encoding }

var notText = []struct{ magic, what, remedy string }{
	{"\x1f\x8b", "compressed with gzip", "pipe it through zcat"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it through zstdcat"},
	{"PK\x03\x04", "a spreadsheet or a zip archive", "save it as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet", "save it as CSV"},
	{"PAR1\x15", "a Parquet file", "export it as CSV or JSON Lines"},
}

// learnCharset trusts a byte-order mark first, and then the stated encoding.
func learnCharset(in io.Reader, stated string) (charset, error) {
	start, err := bufio.NewReader(in).Peek(5)
	if len(start) < 2 && !errors.Is(err, io.EOF) {
		return charset{}, err
	}
	begins := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	for _, kind := range notText {
		if begins(kind.magic) {
			return charset{}, fmt.Errorf("it is %s, not text\nhint: %s", kind.what, kind.remedy)
		}
	}
	switch {
	case begins("\ufeff"):
		return charset{}, nil
	case begins("\xff\xfe\x00\x00"), begins("\x00\x00\xfe\xff"):
		return charset{utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)}, nil
	case begins("\xff\xfe"), begins("\xfe\xff"), stated == "" && len(start) > 1 && start[1] == 0:
		return charset{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}, nil
	case stated == "" && begins("\x00"):
		return charset{unicode.UTF16(unicode.BigEndian, unicode.UseBOM)}, nil
	}
	return namedCharset(stated), nil
}

func namedCharset(name string) charset {
	if named, err := htmlindex.Get(name); err == nil && named != unicode.UTF8 {
		return charset{named}
	}
	return charset{}
}

func (c charset) decode(in io.Reader) *bufio.Reader {
	if c.encoding != nil {
		in = c.encoding.NewDecoder().Reader(in)
	}
	return bufio.NewReaderSize(in, 64<<10)
}

// check reports decoded text that was not in this charset after all.
func (c charset) check(text []byte, line int) error {
	switch {
	case !utf8.Valid(text):
		return errorAt(line, "the text is not UTF-8, and nothing says which encoding it is in\n"+
			"hint: pass --encoding; Excel in Western Europe and the Americas saves --encoding windows-1252")
	case c.encoding != nil && bytes.ContainsRune(text, utf8.RuneError):
		return errorAt(line, "a character is not valid in the input's encoding\nhint: check --encoding, or save the file as UTF-8")
	case bytes.IndexByte(text, 0) >= 0:
		return errorAt(line, "it holds a NUL byte, so it is not text\nhint: pass --encoding utf-16le if it is that, or --format lines to send any bytes")
	}
	return nil
}

// A lineReader cuts its input into lines. Unlike bufio.Scanner, it never passes
// off half a line as a whole one when reading fails.
type lineReader struct {
	in      *bufio.Reader
	charset charset
	raw     bool // only LF ends a line, and any bytes may be in one
	number  int  // of the latest line
	line    []byte
	afterCR bool
}

func (c charset) lines(in io.Reader) *lineReader { return &lineReader{in: c.decode(in), charset: c} }

// next returns a line without its ending. It lasts until the next call.
func (r *lineReader) next() ([]byte, error) {
	r.number++
	if err := r.fill(); err != nil {
		return nil, err
	}
	if r.raw {
		return r.line, nil
	}
	// Files that were joined end to end have a mark each, and DOS ended a file with ^Z.
	line := bytes.TrimPrefix(r.line, byteOrderMark)
	if string(line) == "\x1a" {
		return nil, nil
	}
	return line, r.charset.check(line, r.number)
}

func (r *lineReader) fill() error {
	r.line = r.line[:0]
	for {
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) && len(r.line) > 0 {
			return nil
		} else if err != nil {
			return err
		}
		data, _ := r.in.Peek(r.in.Buffered())
		// A CR ends its line at once, so that a slow pipe need not wait to see whether LF follows.
		start := 0
		if r.afterCR && data[0] == '\n' {
			start = 1
		}
		end := start
		for end < len(data) && data[end] != '\n' && (data[end] != '\r' || r.raw) {
			end++
		}
		ended := end < len(data)
		r.afterCR = ended && data[end] == '\r'
		if r.line = append(r.line, data[start:end]...); len(r.line) > MaxBytes {
			return tooLong(r.number, "the line")
		}
		if _, err := r.in.Discard(min(end+1, len(data))); ended || err != nil {
			return err
		}
	}
}

// nextFilled skips blank lines.
func (r *lineReader) nextFilled() ([]byte, error) {
	for {
		if line, err := r.next(); err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
	}
}

// plainLines is the parser of the format Lines.
type plainLines struct{ lines *lineReader }

func (p plainLines) next() (Row, error) {
	line, err := p.lines.next()
	return Row{Line: p.lines.number, Value: append([]byte{}, line...)}, err // empty, never null
}
