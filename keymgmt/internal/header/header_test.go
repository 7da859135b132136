package header

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

func golden(t testing.TB) []byte {
	entry, err := os.ReadFile("../../testdata/key-header.bin")
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func TestGoldenHeaderHasItsFields(t *testing.T) {
	body, _, _ := Split(golden(t))
	h, err := Parse(body)
	if err != nil {
		t.Fatal(err)
	}
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	scope := Scope{Stream: record.ID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, Label: "secret:hr"}
	if h.ID.String() != "dc120bf157ee91b1" || h.Scope != scope || h.Epoch != 1 || !h.Created.Equal(created) ||
		!h.Expires.Equal(created.AddDate(0, 0, 30)) || h.WrappingKey != "default/1" || len(h.Wrapped) != 60 {
		t.Errorf("got %+v", h)
	}
}

func FuzzParsedHeaderEncodesTheSame(f *testing.F) {
	f.Add(golden(f))
	f.Fuzz(func(t *testing.T, entry []byte) {
		body, signature, ok := Split(entry)
		h, err := Parse(body)
		if !ok || err != nil {
			return
		}
		body, _ = h.Body()
		if again, _ := Join(body, signature); !bytes.Equal(again, entry) {
			t.Errorf("%x became %x", entry, again)
		}
	})
}

func FuzzDecodedEntrySurvivesEncoding(f *testing.F) {
	names, _ := filepath.Glob("../../testdata/log/*.bin")
	for _, name := range names {
		entry, _ := os.ReadFile(name)
		body, _, _ := Split(entry)
		e, err := Decode(body)
		if err != nil {
			f.Fatalf("%s: %v", name, err)
		}
		if again, _ := e.Body(); !bytes.Equal(again, body) {
			f.Errorf("%s encodes differently", name)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := Decode(body)
		if err != nil {
			return
		}
		if body, err = e.Body(); err != nil {
			return // such as a year that JSON cannot hold
		}
		if e, err = Decode(body); err != nil {
			t.Fatalf("%q: %v", body, err)
		}
		if again, _ := e.Body(); !bytes.Equal(again, body) {
			t.Errorf("%q became %q", body, again)
		}
	})
}
