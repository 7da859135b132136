package typed

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// regexMismatch compares each group, and the run of all matches, with what package regexp finds.
func regexMismatch(pattern, subject string) bool {
	re, err := compileRegex(pattern)
	if err != nil {
		return false
	}
	var env Env
	var m *matching
	oracle := regexp.MustCompile(pattern)
	want := oracle.FindStringSubmatchIndex(subject)
	for group := range re.program.NumCap / 2 {
		m = env.search(re, []byte(subject), group)
		found := m.find(0)
		if found != (want != nil) || found && m.group != [2]int(want[2*group:]) {
			return true
		}
	}
	all, end := oracle.FindAllStringIndex(subject, -1), -1
	for found := env.search(re, []byte(subject), 0).find(0); found; found = m.findNext() {
		// Java counts an empty match right after another, and Go does not.
		if m.group != [2]int{end, end} {
			if len(all) == 0 || m.group != [2]int(all[0]) {
				return true
			}
			all = all[1:]
		}
		end = m.group[1]
	}
	return len(all) > 0
}

func drawPieces(t *rapid.T, most int, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most).Draw(t, "pieces"), "")
}

func TestRegularExpressionsAgreeWithPackageRegexp(t *testing.T) {
	forAll(t, 20000, func(t *rapid.T) {
		pattern := drawPieces(t, 7, "a", "b", "ab", "é", ".", "*", "+", "?", "|", "(a|^)", "(b*)", "(|a)", "(?i:B)", "[^a]", "{2}", "^", "$", `\b`, "(?m)")
		if subject := drawPieces(t, 12, "a", "b", "é", " ", "\n", "€", "B", "\xa9"); regexMismatch(pattern, subject) {
			t.Fatalf("%q on %q", pattern, subject)
		}
	})
}

func FuzzRegex(f *testing.F) {
	f.Add("(&|^)id=([^&]*)", "a?x=1&id=2&b")
	f.Add(`(a*)+?\b(?i:é){1,2}$`, "aa É")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		_, _ = compileRegex(similarToRegex(pattern, "!"))
		if len(subject) < 1000 && regexMismatch(pattern, subject) {
			t.Errorf("%q on %q", pattern, subject)
		}
	})
}

func TestMatchingIsLinearAndGivesUpAtItsLimit(t *testing.T) {
	subject := OfString(strings.Repeat("a", 100_000))
	if v, err := run(call("REGEXP", Column(0, stringType), text("(a*)*[bc]")), subject); err != nil || v.True() {
		t.Errorf("nested repeats give %v, %v", v, err)
	}
	if _, err := run(call("REGEXP", Column(0, stringType), text("(?:a?){900}[bc]")), subject); !errors.Is(err, errTooHard) {
		t.Errorf("a large pattern on a large text gives %v", err)
	}
}

// likeMismatch tries a pattern, whose escape is "!", both as a constant and from a column.
func likeMismatch(pattern, subject string) bool {
	asRegex := strings.NewReplacer("!!", "!", "!%", "%", "!_", "_", "%", ".*", "_", ".", "!", "(")
	oracle, mistake := regexp.Compile("(?s)^" + asRegex.Replace(regexp.QuoteMeta(pattern)) + "$")
	for _, given := range []*Expr{text(pattern), Column(1, stringType)} {
		var got Value
		e, err := Call("LIKE", Column(0, stringType), given, text("!"))
		if err == nil {
			got, err = run(e, OfString(subject), OfString(pattern))
		}
		if (err == nil) != (mistake == nil) || err == nil && got.True() != oracle.MatchString(subject) {
			return true
		}
	}
	return false
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	forAll(t, 10000, func(t *rapid.T) {
		pattern, subject := drawPieces(t, 6, "a", "%", "_", "é", "!%", "!_", "!!"), drawPieces(t, 6, "a", "é", "%", "_", "!")
		if likeMismatch(pattern, subject) {
			t.Fatalf("%q LIKE %q", subject, pattern)
		}
	})
}

func FuzzLike(f *testing.F) {
	f.Add("a%_!%é", "abc%é")
	f.Add("%a%b!", "ab")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		if len(pattern) <= maxPattern && len(subject) < 1000 && utf8.ValidString(pattern) && utf8.ValidString(subject) && likeMismatch(pattern, subject) {
			t.Errorf("%q LIKE %q", subject, pattern)
		}
	})
}

func TestLayoutsAgreeWithPackageTime(t *testing.T) {
	forAll(t, 2000, func(t *rapid.T) {
		ms := rapid.Int64Range(firstMoment, lastMoment).Draw(t, "ms")
		for java, reference := range map[string]string{
			"yyyyMMdd'T'HHmmss.SSSX": "20060102T150405.000Z07", "EEEE d MMM yyyy h:mm:ss.SSS a": "Monday 2 Jan 2006 3:04:05.000 PM",
			"yyyy-DDD HH:mm:ss.SSSSSS Z": "2006-002 15:04:05.000000 -0700",
		} {
			l, _ := parseLayout(java)
			written := l.append(nil, ms)
			if read, ok := l.parse(written); string(written) != time.UnixMilli(ms).UTC().Format(reference) || !ok || read != ms {
				t.Fatalf("%d is written %q, which reads as %d", ms, written, read)
			}
		}
	})
}

func FuzzLayout(f *testing.F) {
	f.Add("yyyy-MM-dd'T'hh:mm:ss.SSS a XXX", "2026-01-02T03:04:05.678 PM +01:00")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		l, _ := parseLayout(pattern)
		if ms, ok := l.parse([]byte(subject)); ok && (!inCalendar(ms) || utf8.ValidString(pattern) && !utf8.Valid(l.append(nil, ms))) {
			t.Errorf("%q reads %q as %d", pattern, subject, ms)
		}
	})
}

func FuzzJSONValue(f *testing.F) {
	f.Add(`{"a": [1, {"b c": "x\"y"}], "z": null}`, `$.a[1]['b c']`)
	f.Fuzz(func(t *testing.T, document, path string) {
		e, err := Call("JSON_VALUE", Column(0, stringType), text(path))
		if err != nil || !utf8.ValidString(document) {
			return
		}
		got, _ := run(e, OfString(document))
		var want any
		if json.Unmarshal([]byte(document), &want) != nil {
			return
		}
		steps, _ := parsePath(path)
		for _, step := range steps {
			object, _ := want.(map[string]any)
			array, _ := want.([]any)
			if want = nil; step.index < 0 {
				want = object[step.name]
			} else if step.index < int64(len(array)) {
				want = array[step.index]
			}
		}
		if s, ok := want.(string); ok && (!got.Valid || string(got.B) != s) || want == nil && got.Valid {
			t.Errorf("%s of %s is %q, want %v", path, document, got.B, want)
		}
	})
}
