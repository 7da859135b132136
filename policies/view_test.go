package policies

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
)

func TestViewIsUnreadableOnlyUnderRulesThatItsStreamLacks(t *testing.T) {
	const (
		eu      = "\nvisible if { some r in input.record.value.regions; r == \"eu\" }"
		hash    = `masks contains {"field": "card", "kind": "hash"}`
		prefix  = ` if startswith(input.object.name, "orders")`
		ofView  = ` if input.object.name == "orders.big"`
		ofOrder = ` if input.object.name == "orders"`
	)
	for rules, refused := range map[string]bool{
		hash + ofView:              true,
		"restricted" + ofView:      true,
		"restricted" + ofView + eu: true,
		hash + ` if { endswith(input.object.name, ".big"); input.record.value.vip }`:                                  true,
		"restricted" + prefix + "\nvisible if input.record.value.n > count(input.object.name)":                        true,
		"restricted if { input.record.value.vip; input.object.name == \"orders.big\" } else := false":                 true,
		"restricted if { input.record.value.vip; input.object.name == \"orders\" } else := false\npermit" + ofView:    false,
		"restricted := true\nvisible if { input.object.name == \"orders\"; input.record.value.vip }\npermit" + ofView: false,
		"restricted := true\nvisible if input.record.value.topic == input.object.name":                                false,
		hash + " if true":          false,
		"restricted" + prefix + eu: false,
		hash + prefix + "\n" + `masks contains {"field": "name", "kind": "null"}` + ofOrder: false,
	} {
		if err := withRules(t, rules).CheckThrough(user("a"), "orders.big", "orders"); errors.Is(err, errRulesForAView) != refused || !refused && err != nil {
			t.Errorf("got %v under:\n%s", err, rules)
		}
	}
}

func TestCheckFailsOnAMaskForAViewThatNoRuleSpellsOut(t *testing.T) {
	s := withRules(t, `masks contains {"field": "card", "kind": "hash"} if endswith(input.object.name, ".big")`).withStream(catalog.Stream{})
	s.state.Load().Streams["orders.big"] = &catalog.Stream{Name: "orders.big", View: &catalog.View{On: "orders"}}
	s.expectFindings("error: stream:orders.big the view cannot be read")
}

func TestRecordOnWhichTheRulesRunOutOfTimeIsNeitherShownNorWithheld(t *testing.T) {
	t.Parallel()
	s := withRules(t, `endless if { n := numbers.range(1, input.record.value.n); n[_] + n[_] + n[_] < 0 }
		restricted := true
		visible if not endless
		row_labels contains "" if endless`)
	const value = `{"n": 10000}`
	row := &record.Row{Record: record.Record{Value: []byte(value)}, Op: record.OpInsert}
	if visible, err := sure(s.View(user("a"), "orders")).Show(new(Scratch), row); visible || !errors.Is(err, payload.ErrUnavailable) {
		t.Errorf("reading gives %v, %v", visible, err)
	}
	if _, err := s.take("a", "", value); !errors.Is(err, payload.ErrUnavailable) || errors.Is(err, ErrRowDenied) {
		t.Errorf("writing gives %v", err)
	}
}
