package payload

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

// A borrow passes from a byte to the next, so every pair is tried in every place of a word.
func TestWordsStopWhereBytesWould(t *testing.T) {
	stop := func(doc []byte, beyondASCII bool) int {
		at := slices.IndexFunc(doc, func(c byte) bool { return c < ' ' || c == '"' || c == '\\' || beyondASCII && c >= utf8.RuneSelf })
		if at < 0 {
			return len(doc)
		}
		return at
	}
	for at := range 10 {
		doc := []byte("eleven long")
		for pair := range 1 << 16 {
			doc[at], doc[at+1] = byte(pair), byte(pair>>8)
			if plain, literal := skipPlain(doc, 0), skipLiteral(doc, 0); plain != stop(doc, true) || literal != stop(doc, false) {
				t.Fatalf("%q: plain up to %d, and literal up to %d", doc, plain, literal)
			}
		}
	}
}

func TestScanAgreesWithStandardLibraryAtEveryAlignment(t *testing.T) {
	pieces := []string{
		"", `"`, `\`, `\"`, `\\`, `\n`, `\x`, `\u00e9`, `\u00e`, `\ud834\udd1e`, `\ud834`, "\x00", "\x1f", "\n", " ", "!", "#", "\x7f",
		"é", "€", "𝄞", "\ufffd", "\x80", "\xdc", "\xdc\x80", "\xc0\xa2", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80", "é\xff", "é\x1f", `é\"`,
	}
	for _, form := range []string{`"%s"`, `{"s":"%s"}`, `{"x":"%s","s":"t"}`, `{"%s":1,"a":2}`, `{"x":"%s`} {
		for _, piece := range pieces {
			for before := range 18 {
				for _, after := range []int{0, 1, 5, 6, 7, 8, 9} {
					agreeWithStandardLibrary(t, fmt.Appendf(nil, form, strings.Repeat("x", before)+piece+strings.Repeat("y", after)))
				}
			}
		}
	}
}

func TestScanAgreesWithStandardLibraryWhicheverByteIsWrong(t *testing.T) {
	doc := []byte(`{"x":-10.25e+3,"y":1234567890123,"a":[0,{}], "z" : {"k":true,"l":null},"b":[{"c":false,"d":""}],"s":"é"}`)
	for at := range doc {
		agreeWithStandardLibrary(t, doc[:at:at])
		agreeWithStandardLibrary(t, slices.Concat(doc[:at], doc[at+1:]))
		for _, c := range []byte("\x00\t \"+,-./09:E[\\]e{}\xb0\xff") {
			agreeWithStandardLibrary(t, slices.Concat(doc[:at], []byte{c}, doc[at+1:]))
			agreeWithStandardLibrary(t, slices.Concat(doc[:at], []byte{c}, doc[at:]))
		}
	}
}

func TestNoNameThatMattersSlipsThroughTheSieve(t *testing.T) {
	for length := range 70 {
		for _, first := range "az09_@[`{ " {
			name := strings.Repeat(string(first), length)
			doc := fmt.Appendf(nil, `{"-":1,%q:2,%q:3,"--":"enough to fill a word"}`, name, strings.ToUpper(name))
			for _, plan := range []*Plan{jsonPlan([]expr.Path{path(name)}, nil), jsonPlan(nil, []Mask{mask(name, Null)})} {
				if err := plan.Scan(new(Scanner), doc); !errors.Is(err, ErrAmbiguous) {
					t.Fatalf("%s: got %v", doc, err)
				}
			}
		}
	}
}

func TestMaskWaitsUntilItsResultIsWanted(t *testing.T) {
	plan := jsonPlan(nil, []Mask{mask("a", Redact), mask("b", Remove)})
	var s Scanner
	for _, n := range []int{1, maxPostponed/2 - 1, maxPostponed / 2, 5 * maxPostponed} {
		repeat := func(element string) []byte { return []byte("[" + strings.Repeat(element+",", n) + "0]") }
		doc := repeat(`{"a":1,"b":2}`)
		if err := plan.Scan(&s, doc); err != nil || len(s.postponed) > maxPostponed || 2*n <= maxPostponed && len(s.out) > 0 {
			t.Errorf("%d elements: %d edits wait, and %d bytes were copied: %v", n, len(s.postponed), len(s.out), err)
		}
		_ = plan.Scan(&s, doc) // the edits of a hidden row must not reach the next
		for range 2 {
			if out, err := s.Masked(); !bytes.Equal(out, repeat(`{"a":"***"}`)) {
				t.Errorf("%d elements: got %s, %v", n, out, err)
			}
		}
	}
}
