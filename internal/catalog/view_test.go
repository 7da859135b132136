package catalog

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

func TestViewAndAdvertisementAreStoredAndSignedAsTheyAlwaysWere(t *testing.T) {
	at := time.Unix(1<<30, 0).UTC()
	want := &Stream{
		Name: "hot.roof", ID: record.ID{1}, Owner: "olga", Created: at, Seal: SealNone, OnInvalid: Halt,
		Advertisement: &Advertisement{
			Owner: "olga", Description: "Hot", Tags: []string{"a=b"}, Schema: "xml", Issued: at, Expires: at.Add(time.Second), Signature: []byte("signed"),
		},
		View: &View{On: "sensors.roof", Base: record.ID{2}, Pattern: "hot.*", Selection: Selection{
			Where: "c = 90", Match: []string{"a=b*"}, Regex: "x", XPath: "/n:a", Namespaces: map[string]string{"n": "urn:n"}, Select: "c", MatchesOnly: true,
		}},
	}
	golden, err := os.ReadFile("testdata/view.json")
	var got *Stream
	if err != nil || json.Unmarshal(golden, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the golden file reads as %+v (%v)", got, err)
	}
	statement := "01 01000000000000000000000000000000 0000000040000000 0000000040000001" +
		" 00000008686f742e726f6f66 000000046f6c6761 00000003486f74 00000003786d6c 00000003613d62"
	if got := hex.EncodeToString(want.Advertisement.Statement(want.Name, want.ID)); got != strings.ReplaceAll(statement, " ", "") {
		t.Errorf("the statement is %s", got)
	}
}

func TestPatternNamesAViewAfterWhatItsStarMatched(t *testing.T) {
	p := &ViewPattern{Name: "hot-*", On: "raw.*.raw"}
	for stream, want := range map[string]string{"raw.roof.raw": "hot-roof", "raw.a.b.raw": "hot-a.b", "raw.raw": "", "raw.roof": "", "xraw.a.raw": ""} {
		if got, covered := p.ViewOf(stream); got != want || covered != (want != "") {
			t.Errorf("%q gets %q (%t), want %q", stream, got, covered, want)
		}
	}
}
