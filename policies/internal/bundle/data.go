package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// addData merges a JSON or YAML file into data at the path of its folder, as OPA does.
func addData(data map[string]any, name string, f file) error {
	content, err := decodeData(name, f.text)
	if err != nil || content == nil {
		return err
	}
	for folder := path.Dir(f.name); folder != "."; folder = path.Dir(folder) {
		content = map[string]any{path.Base(folder): content}
	}
	object, ok := content.(map[string]any)
	if !ok {
		return fmt.Errorf("%s:1: a data file at the top of the folder must hold names and values", name)
	}
	problem := checkData(object)
	if problem == nil {
		problem = merge(data, object, nil)
	}
	if problem != nil {
		within := problem.at[min(strings.Count(f.name, "/"), len(problem.at)):]
		return fmt.Errorf("%s:%d: data.%s %s", name, lineOf(f.text, within), strings.Join(problem.at, "."), problem.what)
	}
	return nil
}

var yamlLine = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)

// decodeData returns only what JSON can hold.
func decodeData(name string, text []byte) (content any, err error) {
	if path.Ext(name) != ".json" {
		if text, err = yamlToJSON(text); err != nil {
			if m := yamlLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
				return nil, fmt.Errorf("%s:%s: %s", name, m[1], m[2])
			}
			return nil, fmt.Errorf("%s:1: %w", name, err)
		}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&content)
	return content, err
}

func yamlToJSON(text []byte) ([]byte, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return []byte("null"), nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, fmt.Errorf("yaml: line %d: a data file holds one document", second.Line)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	keepText(&document)
	var content any
	if err := document.Decode(&content); err != nil {
		return nil, err
	}
	return json.Marshal(content)
}

// keepText stops YAML from reading a name such as 007 as a number, or a date as a time.
func keepText(n *yaml.Node) {
	for i, child := range n.Content {
		isName := n.Kind == yaml.MappingNode && i%2 == 0
		if child.Kind == yaml.ScalarNode && (isName && child.Tag != "!!merge" || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

// lineOf finds the line that a path leads to, or leads nearest to. JSON is YAML too.
func lineOf(text []byte, at []string) int {
	var document yaml.Node
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return 1
	}
	n, line := document.Content[0], 1
	for _, step := range at {
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode && fmt.Sprint(i) == step {
				n, line = child, child.Line
				break
			}
			if n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == step {
				n, line = n.Content[i+1], child.Line
				break
			}
		}
	}
	return line
}

// A problem is something wrong at one place in the data.
type problem struct {
	what string
	at   []string
}

func merge(into, from map[string]any, at []string) *problem {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		old, exists := into[key]
		if !exists {
			into[key] = from[key]
			continue
		}
		here := append(slices.Clip(at), key)
		oldObject, ok1 := old.(map[string]any)
		newObject, ok2 := from[key].(map[string]any)
		if !ok1 || !ok2 {
			return &problem{"is also set by another file", here}
		}
		if p := merge(oldObject, newObject, here); p != nil {
			return p
		}
	}
	return nil
}

// holds reports whether data has anything at a path where a rule would put its value.
func holds(data any, at []string) bool {
	for _, step := range at {
		object, ok := data.(map[string]any)
		if !ok {
			return true
		}
		if data, ok = object[step]; !ok {
			return false
		}
	}
	return true
}

// checkData checks the parts that the shipped rules read. Staff may keep facts
// of their own beside them.
func checkData(data map[string]any) *problem {
	for _, root := range append([]string{"weir"}, reservedRoots...) {
		if _, set := data[root]; set {
			return &problem{"belongs to Weir\nhint: give your data another name", []string{root}}
		}
	}
	if p := checkLabels(data["labels"]); p != nil {
		return &problem{p.what, append([]string{"labels"}, p.at...)}
	}
	for _, root := range []string{"users", "roles"} {
		holders, ok := data[root].(map[string]any)
		if !ok && data[root] != nil {
			return &problem{"must map each name to its facts", []string{root}}
		}
		for _, name := range slices.Sorted(maps.Keys(holders)) {
			if p := checkHolder(holders[name]); p != nil {
				return &problem{p.what, append([]string{root, name}, p.at...)}
			}
		}
	}
	return nil
}
