// Package yamlfile reads the YAML files that people edit by hand. It takes them
// as any editor saves them, and is strict about what they say: an unknown or
// repeated key, or a value of the wrong type, is an error that names its line.
// No error repeats a value, because any value may be a secret.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirproxy/weir/internal/smallfile"
)

const (
	maxFileBytes = 1 << 20
	maxDepth     = 64      // of nesting
	maxValues    = 100_000 // once aliases are expanded
)

// A form is a kind of file: whose tags name its keys, and how large it may be.
type form struct {
	tag                 string
	maxBytes, maxValues int
	fill                func(root *yaml.Node, into any) error
}

var configuration = form{tag: "yaml", maxBytes: maxFileBytes, maxValues: maxValues, fill: (*yaml.Node).Decode}

// Read fills into, a pointer to a struct with yaml tags, from the file at path.
// What the file does not mention keeps its value, so into may hold defaults.
func Read(path string, into any) error { return configuration.read(path, into) }

// Decode is Read for a text that is already at hand, and whose size the caller has bounded.
func Decode(data []byte, into any) error { return configuration.decode(data, into) }

func (f form) read(path string, into any) error {
	data, err := f.readFile(path)
	if err != nil {
		return smallfile.Unreadable(path, err)
	}
	if err := f.decode(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f form) readFile(path string) ([]byte, error) {
	data, err := smallfile.Read(path, f.maxBytes)
	if errors.Is(err, smallfile.ErrTooLarge) {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", f.maxBytes>>20)
	}
	return data, err
}

func (f form) decode(data []byte, into any) error {
	text, err := toUTF8(data)
	if err != nil {
		return err
	}
	root, err := parse(text)
	if root == nil {
		return err
	}
	if err := (&checker{form: f}).check(root, reflect.TypeOf(into), "", 0); err != nil {
		return err
	}
	if f.fill(root, into) != nil { // the library's message may quote a value
		return fmt.Errorf("line %d: the settings that begin here do not have the expected form", root.Line)
	}
	return nil
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// toUTF8 undoes what editors do: byte-order marks, UTF-16 and line endings.
func toUTF8(data []byte) (string, error) {
	var fallback transform.Transformer = transform.Nop
	switch {
	case len(data) > 1 && data[1] == 0:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(data) > 1 && data[0] == 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(fallback), bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return "", fmt.Errorf("the file is not text: %w", err)
	}
	text := lineEndings.Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d: the text is not UTF-8\nhint: save the file as UTF-8", i+1)
		}
	}
	return text, nil
}

// parse returns the file's only document, or nil if it has none.
func parse(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins here\nhint: remove the \"---\"", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

var (
	tabIndent     = regexp.MustCompile(`(?m)^ *\t[ \t]*[^#\s]`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	atLine        = regexp.MustCompile(`^line (\d+): `)
)

const quoteHint = `hint: put a value in single quotes if it begins with one of * & ! @ % [ { or holds ": " or " #"`

func syntaxError(text string, err error) error {
	lineOf := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if at := tabIndent.FindStringIndex(text); at != nil {
		return fmt.Errorf("line %d: it is indented with a tab, which YAML forbids\nhint: indent with spaces", lineOf(at[0]))
	}
	if name := unknownAnchor.FindStringSubmatch(message); name != nil { // perhaps a password that begins with *
		return fmt.Errorf("line %d: a value that begins with * refers to an anchor, and there is none of that name\n%s",
			lineOf(strings.Index(text, "*"+name[1])), quoteHint)
	}
	line := 1 // the library leaves out the number of the first line
	if at := atLine.FindStringSubmatch(message); at != nil {
		line, _ = strconv.Atoi(at[1])
		message = message[len(at[0]):]
	}
	return fmt.Errorf("line %d: this is not valid YAML: %s\nhint: check the indentation and the space after each colon here and just above, and put values with special characters in single quotes",
		line, message)
}
