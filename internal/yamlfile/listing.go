package yamlfile

import (
	"bytes"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A listing is a long file of things that are JSON elsewhere, under the same names.
var listing = form{tag: "json", maxBytes: 32 << 20, maxValues: 4_000_000, fill: func(root *yaml.Node, into any) error {
	return fill(root, reflect.ValueOf(into).Elem())
}}

// ReadListing is Read for a struct with json tags, and a file of up to 32 MiB.
func ReadListing(path string, into any) error { return listing.read(path, into) }

// Fields visits a struct's fields under their JSON names, with those of the structs that it embeds.
func Fields(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range v.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous && name == "":
				for name, inner := range Fields(value) {
					if !yield(name, inner) {
						return
					}
				}
			case field.IsExported() && name != "-" && !yield(name, value):
				return
			}
		}
	}
}

// fill needs a node that was checked, which also bounds what its aliases expand to.
func fill(node *yaml.Node, into reflect.Value) error {
	switch {
	case node.Kind == yaml.AliasNode:
		return fill(node.Alias, into)
	case node.ShortTag() == "!!null":
		return nil
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return fill(node, into.Elem())
	case decodesItself(into.Type()):
	case into.Kind() == reflect.Struct:
		return fillStruct(node, into)
	case into.Kind() == reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		var problems []error
		for i, item := range node.Content {
			problems = append(problems, fill(item, into.Index(i)))
		}
		return errors.Join(problems...)
	}
	return node.Decode(into.Addr().Interface())
}

func fillStruct(node *yaml.Node, into reflect.Value) (err error) {
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.ShortTag() != "!!merge":
			values[key.Value] = value
		case value.Kind == yaml.SequenceNode:
			for _, merged := range slices.Backward(value.Content) { // the first wins
				err = errors.Join(err, fill(merged, into))
			}
		default:
			err = errors.Join(err, fill(value, into))
		}
	}
	for name, field := range Fields(into) {
		if value := values[name]; value != nil {
			field.SetZero()
			err = errors.Join(err, fill(value, field))
		}
	}
	return err
}

// MarshalListing writes what ReadListing reads. It leaves out zero values, but not
// a list that is empty rather than nil.
func MarshalListing(v any) ([]byte, error) {
	root, err := nodeOf(reflect.ValueOf(v))
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

func nodeOf(v reflect.Value) (node *yaml.Node, err error) {
	v, node = reflect.Indirect(v), new(yaml.Node)
	add := func(v reflect.Value) {
		inner, innerErr := nodeOf(v)
		node.Content, err = append(node.Content, inner), errors.Join(err, innerErr)
	}
	switch {
	case v.Kind() == reflect.String:
		node.SetString(v.String())
		if strings.TrimLeft(node.Value, " \t\n") != node.Value || node.Value == "<<" { // the library would garble these
			node.Style = yaml.DoubleQuotedStyle
		}
	case v.Kind() == reflect.Struct && !decodesItself(v.Type()):
		node.Kind = yaml.MappingNode
		for name, field := range Fields(v) {
			if !field.IsZero() {
				add(reflect.ValueOf(name))
				add(field)
			}
		}
	case v.Kind() == reflect.Slice:
		if node.Kind = yaml.SequenceNode; v.Type().Elem().Kind() == reflect.String {
			node.Style = yaml.FlowStyle
		}
		for i := range v.Len() {
			add(v.Index(i))
		}
	default:
		err = node.Encode(v.Interface())
	}
	return node, err
}
