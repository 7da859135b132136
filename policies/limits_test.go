package policies

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestLabelsAreDeclaredUpToTheirLimits(t *testing.T) {
	list := func(n int) string {
		var names []string
		for i := range n {
			names = append(names, fmt.Sprint("n", i))
		}
		return "[" + strings.Join(names, ", ") + "]"
	}
	for data, want := range map[string]string{
		"levels: " + list(16) + ", categories: " + list(256): "<nil>",
		"levels: [" + strings.Repeat("a", 32) + "]":          "<nil>",
		"levels: " + list(17):                                "up to 16 names",
		"categories: " + list(257):                           "up to 256 names",
		"levels: [" + strings.Repeat("a", 33) + "]":          "up to 32 lower-case",
	} {
		if _, err := loadBundle(t, Config{Archive: fileSet{"data.yaml": "labels: {" + data + "}"}.tarball()}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s: got %v, want %q", data, err, want)
		}
	}
}

func TestARevisionHasAtMost128Bytes(t *testing.T) {
	for size, want := range map[int]string{128: "<nil>", 129: "at most 128 bytes"} {
		files := fileSet{"a.rego": openToA, ".manifest": fmt.Sprintf(`{"revision":%q}`, strings.Repeat("r", size))}
		if _, err := loadBundle(t, Config{Archive: files.tarball()}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes: got %v, want %q", size, err, want)
		}
	}
}

func TestASetOfMoreThan64MembersThatDependOnTheRecordDoesNotCompile(t *testing.T) {
	masks := func(n int) string {
		rules := supportReadsOrders + "visible if mine\n"
		for i := range n {
			rules += fmt.Sprintf(`masks contains {"field": "f%d", "kind": "null"} if { mine; input.record.value.a == %d }`+"\n", i, i)
		}
		return rules
	}
	withRules(t, masks(64)).expectFindings()
	withRules(t, masks(65)).expectFindings("warning: more than 64 members")
}

func TestARuleOfTooManyPartsDoesNotCompile(t *testing.T) {
	const v = "input.record.value"
	withRules(t, supportReadsOrders+"visible if "+v+".a[_].b[_] == 1").expectFindings()
	withRules(t, supportReadsOrders+"visible if "+v+".a[_].b[_].c[_].d[_] == 1").expectFindings("warning: more than 20000 parts")
}

func TestACheckOfTooManyPairsSaysWhatItLeftOut(t *testing.T) {
	s := withRules(t, "")
	var changes []catalog.Change
	for i := range 250 {
		name := fmt.Sprint("n", i)
		changes = append(changes, catalog.Change{PutRole: &catalog.Role{Name: name}}, catalog.Change{PutStream: &catalog.Stream{Name: name, ID: record.NewID(), Seal: catalog.SealRecord, OnInvalid: catalog.Halt}})
	}
	s.change(changes...)
	s.expectFindings("warning: tried on only 198 of 250 streams")
}

func TestARegoTestThatRunsTooLongFails(t *testing.T) {
	s := withRules(t, "")
	s.write("a_test.rego", "package weir\ntest_endless if { n := numbers.range(1, 10000); n[_] + n[_] + n[_] < 0 }")
	defer func(limit time.Duration) { testTimeLimit = limit }(testTimeLimit)
	testTimeLimit = 10 * time.Millisecond
	results, err := s.load().Test(t.Context(), "endless")
	if err != nil || len(results) != 1 || results[0].Passed || !strings.Contains(results[0].Why, "ran for more than") {
		t.Errorf("got %+v, %v", results, err)
	}
}
