package schema

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/weirproxy/weir/internal/catalog"
)

const (
	mainProto = "syntax = \"proto3\";\npackage p;\nimport \"common/name.proto\";\nmessage First {}\nmessage Person { Name name = 1; }\n"
	nameProto = "syntax = \"proto3\";\npackage p;\nmessage Name { string given = 1; }\n"
)

func TestSchemaFilesAreReadAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(mainProto)
	for _, text := range []string{mainProto, "\ufeff" + mainProto, strings.ReplaceAll(mainProto, "\n", "\r\n"), utf16} {
		stream := newStream(catalog.Protobuf)
		stream.Payload.Schema = &catalog.Schema{Message: "Person"}
		for _, f := range []catalog.SchemaFile{{Name: "person.proto", Text: text}, {Name: "name.proto", Text: nameProto}} {
			path := filepath.Join(t.TempDir(), f.Name)
			if err := os.WriteFile(path, []byte(f.Text), 0o600); err != nil {
				t.Fatal(err)
			}
			read, err := ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			stream.Payload.Schema.Files = append(stream.Payload.Schema.Files, read)
		}
		if got, err := decode(nil, stream, []byte("\x0a\x05\x0a\x03Ann")); got != `{"name":{"given":"Ann"}}` {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestProtobufThatDoesNotCompileSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		mainProto: `"common/name.proto" is imported`, "syntax = \"proto3\";\nmessage {": "m.proto:2:", nameProto: `no message "Person"`, "": "no message",
	} {
		_, err := Compile(catalog.Protobuf, &catalog.Schema{Files: []catalog.SchemaFile{{Name: "m.proto", Text: text}}, Message: "Person"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestEveryBuiltInFileCompilesAndSoDoesItsDescriptor(t *testing.T) {
	for name := range builtIns {
		files := []catalog.SchemaFile{{Name: "m.proto", Text: `syntax = "proto3"; import "` + name + `.proto"; message M { map<string, M> by_name = 1; }`}}
		file, err := compileProto(files)
		if err != nil {
			t.Fatal(name, err)
		}
		described := protodesc.ToFileDescriptorProto(file)
		for _, f := range described.MessageType[0].NestedType[0].Field {
			f.JsonName = nil // as Python registers it
		}
		descriptor, _ := proto.Marshal(described)
		files[0].Text = base64.StdEncoding.EncodeToString(descriptor)
		if _, err := Compile(catalog.Protobuf, &catalog.Schema{Files: files}); err != nil {
			t.Error(name, err)
		}
	}
}

func TestDescriptorOfAMapWithNoValueIsRefused(t *testing.T) {
	file, _ := compileProto([]catalog.SchemaFile{{Name: "m.proto", Text: `syntax = "proto3"; message M { map<string, M> m = 1; }`}})
	broken := protodesc.ToFileDescriptorProto(file)
	entry := broken.MessageType[0].NestedType[0]
	entry.Field = entry.Field[:1]
	descriptor, _ := proto.Marshal(broken)
	if _, err := compileProto([]catalog.SchemaFile{{Name: "m.proto", Text: base64.StdEncoding.EncodeToString(descriptor)}}); err == nil {
		t.Error("it compiled")
	}
}

// Any producer may register a schema, and a descriptor has not been through the parser's checks.
func FuzzProtobufSchema(f *testing.F) {
	const text = `syntax = "proto2"; message M { map<int32, M> m = 1; oneof o { string s = 2; E e = 3; } repeated float f = 4; enum E { A = 1; } }`
	file, _ := compileProto([]catalog.SchemaFile{{Name: "m.proto", Text: text}})
	descriptor, _ := proto.Marshal(protodesc.ToFileDescriptorProto(file))
	f.Add([]byte(text))
	f.Add(descriptor)
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, text := range []string{string(b), base64.StdEncoding.EncodeToString(b)} {
			schema, err := Compile(catalog.Protobuf, &catalog.Schema{Files: []catalog.SchemaFile{{Name: "m.proto", Text: text}}})
			if err != nil {
				continue
			}
			_, _ = schema.Bare().Decode([]byte("\x0a\x04\x08\x01\x12\x00\x18\x01"))
			if _, err := schema.Bare().Decode([]byte{0x08}); err == nil {
				t.Error("half a field was read")
			}
		}
	})
}
