package statefile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/yamlfile"
)

// carry makes a To of the fields of from that have the same JSON names.
func carry[To any](from any) (to To) {
	text, _ := json.Marshal(from) // the API's types are plain data
	if err := json.Unmarshal(text, &to); err != nil {
		panic(fmt.Sprintf("a field of %T has another type in %T: %v", from, to, err))
	}
	return to
}

func fieldsOf(pointer any) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for name, field := range yamlfile.Fields(reflect.ValueOf(pointer).Elem()) {
		fields[name] = field
	}
	return fields
}

// A Difference is a setting that is one thing in the gateway and another in the files.
type Difference struct {
	Setting string `json:"setting"`
	Gateway any    `json:"gateway"`
	Files   any    `json:"files"`
}

func (d Difference) String() string {
	return fmt.Sprintf("%s: %s -> %s", d.Setting, brief(d.Gateway), brief(d.Files))
}

// Wanted words the setting as the files have it.
func (d Difference) Wanted() string { return d.Setting + ": " + brief(d.Files) }

func brief(value any) string {
	const most = 120
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain data
	runes := []rune(strings.TrimSpace(text.String()))
	if len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return string(runes)
}

// differences compares two tidy entries.
func differences[T any](have, want T) (found []Difference) {
	had := fieldsOf(&have)
	for name, field := range yamlfile.Fields(reflect.ValueOf(want)) {
		if old, next := stated(name, had[name]).Interface(), stated(name, field).Interface(); !same(old, next) {
			found = append(found, Difference{name, old, next})
		}
	}
	return found
}

func same(a, b any) bool {
	if t, ok := a.(time.Time); ok {
		return t.Equal(b.(time.Time))
	}
	if v := reflect.ValueOf(a); isEmpty(v) {
		return isEmpty(reflect.ValueOf(b))
	}
	return reflect.DeepEqual(a, b)
}

// stated returns a setting's value, or its default, as a request would state it.
func stated(name string, field reflect.Value) reflect.Value {
	if field = reflect.Indirect(orZero(field)); !isEmpty(field) {
		return field
	}
	switch t := field.Type(); t.Kind() {
	case reflect.String:
		return reflect.ValueOf(defaults[name]).Convert(t)
	case reflect.Slice:
		return reflect.MakeSlice(t, 0, 0)
	case reflect.Map:
		return reflect.MakeMap(t)
	}
	return field
}

func orZero(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Pointer && field.IsNil() {
		return reflect.New(field.Type().Elem())
	}
	return field
}

// alteration writes differences as a request to alter, which takes a list either
// whole or as add_NAME and remove_NAME. It returns the settings that it cannot state.
func alteration[Request any](changed []Difference) (request Request, fixed []string) {
	fields := fieldsOf(&request)
	for _, d := range changed {
		value := reflect.ValueOf(d.Files)
		switch field, add := fields[d.Setting], fields["add_"+d.Setting]; {
		case add.IsValid():
			have, want := d.Gateway.([]string), d.Files.([]string)
			add.Set(reflect.ValueOf(without(want, have)))
			fields["remove_"+d.Setting].Set(reflect.ValueOf(without(have, want)))
		case d.Setting == "tags":
			field.Set(value)
			fields["untag"].Set(reflect.ValueOf(without(tagKeys(d.Gateway.([]string)), tagKeys(d.Files.([]string)))))
		case field.Kind() == reflect.Pointer:
			field.Set(reflect.New(value.Type()))
			field.Elem().Set(value)
		case field.IsValid() && !isEmpty(value):
			field.Set(value)
		default:
			fixed = append(fixed, d.Setting)
		}
	}
	return request, fixed
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func tagKeys(tags []string) (keys []string) {
	for _, tag := range tags {
		key, _, _ := strings.Cut(tag, "=")
		keys = append(keys, key)
	}
	return keys
}
