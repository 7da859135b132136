package view

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
)

// A Finding is something to tell the author of the rules.
type Finding struct {
	Error   bool
	Rule    string // file and line; empty if it concerns the stream
	Message string
}

// An Examiner finds fault with the views and intakes of one stream.
type Examiner struct {
	// Named says that rules name the stream. One that is for every stream may well
	// look for a field that this one lacks.
	Named bool
	// MayChange reports whether someone may update or delete the stream's rows.
	MayChange func() bool

	tried map[string]bool // so that many readers' equal paths go to the registry once
}

const (
	undecidedKeys = `the filter depends on more than the key and the label, and rows here change, so a reader's table could keep stale rows
hint: write "reveal_hidden_keys if ..." to send each hidden change as a tombstone, or "conceal_hidden_keys if ..." to accept stale rows`
	unmaskedKeys = `masks do not reach the keys, which are text
hint: if a key holds a masked column, give the stream a --key-format, or add a mask with "in": "key"`
)

// View examines a view.
func (x *Examiner) View(ctx context.Context, v *View) []Finding {
	r, rules := v.reader, []*rule{v.rows, v.masker.rule}
	possible, _ := parseMasks(v.masker.members) // New has parsed them
	var found []Finding
	if v.revealed != nil {
		rules = append(rules, v.revealed, v.concealed)
		changes := r.Stream.Compacted || r.enveloped()
		if v.revealed.never() && v.concealed.never() && !v.rows.readsOnly(keyPart, labelPart) && (changes || x.MayChange()) {
			found = append(found, Finding{Error: changes, Message: undecidedKeys})
		}
	}
	if r.enveloped() && r.keyCodec == nil && !possible.value.none() && possible.key.none() {
		found = append(found, Finding{Message: unmaskedKeys})
	}
	return append(found, x.examine(ctx, r, rules, possible)...)
}

// Intake examines an intake.
func (x *Examiner) Intake(ctx context.Context, i *Intake) []Finding {
	return x.examine(ctx, i.reader, []*rule{i.written, i.labels}, masks{})
}

func (x *Examiner) examine(ctx context.Context, r *reader, rules []*rule, m masks) (found []Finding) {
	if r.enveloped() {
		m.value = m.value.beneath(imageNames[after])
	}
	key, value := r.spec(m.key), r.spec(m.value)
	for _, rule := range rules {
		if why := rule.refusal; why != nil {
			f := Finding{Message: "the rule does not compile, so OPA evaluates it for each record, which is much slower: " + why.Why}
			if why.At != nil {
				f.Rule = fmt.Sprintf("%s:%d", why.At.File, why.At.Row)
			}
			found = append(found, f)
		}
		for _, path := range rule.reads {
			// A list is gone through by position, and the first stands for all. What is
			// counted or searched need not be a list.
			switch f := newField(path); {
			case len(f.rest) == 0, f.rest[len(f.rest)-1].IsIndex, slices.ContainsFunc(f.rest, func(s expr.Step) bool { return s.Index > 0 }):
			case f.part == keyPart:
				key.Fields = append(key.Fields, f.rest)
			case f.part == valuePart && r.enveloped():
				value.Fields = append(value.Fields, slices.Concat(imagePath(false, after), f.rest))
			case f.part == valuePart:
				value.Fields = append(value.Fields, f.rest)
			}
			if problem := r.absent(path); problem != "" {
				found = append(found, Finding{Error: true, Message: problem})
			}
		}
	}
	if r.keyCodec != nil {
		found = append(found, x.try(ctx, r, true, key)...)
	}
	return append(found, x.try(ctx, r, false, value)...)
}

// absent says why no record of the stream has anything at path, if that is so.
func (r *reader) absent(path expr.Path) (problem string) {
	switch f := newField(path); {
	case f.part == noPart:
		return fmt.Sprintf("a rule reads input.record.%s, which no record has\nhint: a record has key, value, headers, op, source and label", path[0].Name)
	case f.part == keyPart && len(f.rest) > 0 && !f.rest[0].IsIndex && r.keyCodec == nil:
		return "a rule reads a field of the key, but the stream's keys are text\nhint: give the stream a --key-format"
	case f.part == valuePart && len(f.rest) > 0 && !f.rest[0].IsIndex && r.Stream.Payload.Values() == catalog.Text:
		return "a rule reads a field of the value, but the stream's values are text\nhint: give the stream the --format that they have"
	case f.part == labelPart && len(f.rest) > 0 && f.rest[0].Name != "level" && f.rest[0].Name != "categories":
		return "a rule reads a part that input.record.label does not have\nhint: it has level and categories"
	}
	return ""
}

func (x *Examiner) try(ctx context.Context, r *reader, inKey bool, spec payload.Spec) (found []Finding) {
	asked := fmt.Sprintf("%v %#v", inKey, spec)
	if x.tried[asked] || len(spec.Fields)+len(spec.Masks)+len(spec.Only) == 0 {
		return nil
	}
	if x.tried == nil {
		x.tried = map[string]bool{}
	}
	x.tried[asked] = true
	misfits, err := r.Schemas.Try(ctx, r.Stream, inKey, spec)
	if err != nil {
		return []Finding{{Message: "the rules' paths were not tried against the schemas: " + err.Error()}}
	}
	for _, m := range misfits {
		// What a rule goes through may be a map, which has no positions.
		mistyped := m.Everywhere && x.Named && !strings.Contains(m.Path, "[")
		found = append(found, Finding{Error: m.Withholds || mistyped, Message: m.String()})
	}
	return found
}
