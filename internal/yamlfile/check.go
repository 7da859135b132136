package yamlfile

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// A checker compares a document with the type that it is to fill.
type checker struct {
	form
	values int
}

// check reports the first thing in node that does not fit t. The path is the
// dotted key that leads to node.
func (c *checker) check(node *yaml.Node, t reflect.Type, path string, depth int) error {
	if c.values++; c.values > c.maxValues || depth > maxDepth {
		return fmt.Errorf("line %d: the file holds more than %d values, or nests deeper than %d", node.Line, c.maxValues, maxDepth)
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return c.check(node.Alias, t, path, depth+1)
	case !strings.HasPrefix(node.ShortTag(), "!!"), node.Anchor != "" && node.ShortTag() == "!!null":
		// YAML would silently drop the start of the value.
		return fmt.Errorf("line %d: %s begins with ! or &, which YAML reserves\n%s", node.Line, subject(path), quoteHint)
	case node.ShortTag() == "!!null", t.Kind() == reflect.Interface, t == reflect.TypeFor[yaml.Node]():
		return nil
	case t == reflect.TypeFor[time.Time]():
		return settleTime(node, path)
	case decodesItself(t):
		if t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode {
			break
		}
		return checkValue(node, t, path)
	}
	switch kind := t.Kind(); {
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind == yaml.MappingNode:
		return c.checkKeys(node, t, path, depth)
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			if err := c.check(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return checkValue(node, t, path)
}

func (c *checker) checkKeys(node *yaml.Node, t reflect.Type, path string, depth int) error {
	known, others := c.keysOf(t)
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		inner, innerPath := known[key.Value], strings.TrimPrefix(path+"."+shown(key.Value), ".")
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key must be a plain word\n%s", key.Line, quoteHint)
		case seen[key.Value] != 0:
			return fmt.Errorf("line %d: the key %q is already set on line %d\nhint: keep one of them", key.Line, innerPath, seen[key.Value])
		case key.ShortTag() == "!!merge":
			if inner, innerPath = t, path; value.Kind == yaml.SequenceNode {
				inner = reflect.SliceOf(t)
			}
		case inner == nil && others == nil:
			return fmt.Errorf("line %d: unknown key %q\nhint: %s", key.Line, innerPath, suggest(key.Value, known))
		case inner == nil:
			inner = others
		}
		seen[key.Value] = key.Line
		if err := c.check(value, inner, innerPath, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(node *yaml.Node, t reflect.Type, path string) error {
	err := node.Decode(reflect.New(t).Interface())
	// The library would round 1.5 down to fit an integer.
	truncated := node.ShortTag() == "!!float" && expected(t) == wholeNumber && !decodesItself(t)
	if err == nil && !truncated {
		return nil
	}
	if _, mismatch := errors.AsType[*yaml.TypeError](err); !mismatch && decodesItself(t) && !strings.HasPrefix(err.Error(), "yaml: ") {
		return fmt.Errorf("line %d: %s: %w", node.Line, subject(path), err) // the type's own words
	}
	return fmt.Errorf("line %d: %s must be %s", node.Line, subject(path), expected(t))
}

// settleTime rewrites a time in the one spelling that the library reads. YAML would
// take a time of day with no zone for UTC, which its writer may not have meant.
func settleTime(node *yaml.Node, path string) error {
	text := strings.ReplaceAll(strings.Replace(strings.ToUpper(strings.TrimSpace(node.Value)), " ", "T", 1), " ", "")
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			node.Value, node.Tag = t.Format(time.RFC3339Nano), "!!timestamp"
			return nil
		}
	}
	return fmt.Errorf("line %d: %s must be a date, or a time with its zone\nhint: write 2030-01-31, 2030-01-31T17:00:00Z or 2030-01-31T17:00:00+01:00", node.Line, subject(path))
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[yaml.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// keysOf returns the type of each key that t names, and the type of all other
// keys, which is nil if t takes no others.
func (c *checker) keysOf(t reflect.Type) (known map[string]reflect.Type, others reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Map {
		return nil, t.Elem()
	}
	known = map[string]reflect.Type{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get(c.tag), ",")
		switch {
		case name == "-", !field.IsExported() && !field.Anonymous:
		case strings.Contains(options, "inline"), c.tag == "json" && field.Anonymous && name == "":
			inlined, rest := c.keysOf(field.Type)
			maps.Copy(known, inlined)
			others = cmp.Or(others, rest)
		default:
			known[cmp.Or(name, strings.ToLower(field.Name))] = field.Type
		}
	}
	return known, others
}

const wholeNumber = "a whole number, within its range and without quotes"

func expected(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with its unit, such as 30s, 5m or 24h"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt(), zero.CanUint():
		return wholeNumber
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct:
		return `a set of "key: value" lines, with a space after each colon`
	}
	return "text\n" + quoteHint
}

func subject(path string) string {
	if path == "" {
		return "the file"
	}
	return fmt.Sprintf("%q", path)
}

var keyLike = regexp.MustCompile(`^[\pL\pN_.\-<]{0,64}`)

// shown cuts a key short where a missing colon or space may have joined a value to it.
func shown(key string) string {
	if word := keyLike.FindString(key); word != key {
		return word + "…"
	}
	return key
}

func suggest(key string, known map[string]reflect.Type) string {
	names := slices.Sorted(maps.Keys(known))
	key = strings.ToLower(keyLike.FindString(key))
	nearest, least := "", max(2, len(key)/3)+1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(key, name); distance < least {
			nearest, least = name, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the keys here are " + strings.Join(names, ", ")
}
