package schema

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/protoutil"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
)

func compileProto(files []catalog.SchemaFile) (protoreflect.FileDescriptor, error) {
	if len(files) == 0 {
		return nil, errors.New("there is no schema")
	}
	resolve := protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		file, found := findProto(files, name)
		if !found {
			return protocompile.SearchResult{}, fmt.Errorf("%.200q is imported, and was not given with the schema", name)
		}
		parsed, err := parseProto(file)
		return protocompile.SearchResult{Proto: parsed}, err
	})
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolve), MaxParallelism: 1}
	compiled, err := compiler.Compile(context.Background(), files[0].Name)
	if err != nil {
		return nil, err
	}
	return validate(compiled[0], new(protoregistry.Files))
}

// validate makes the checks that a file escapes if it comes as a descriptor, and not as text.
func validate(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if valid, err := done.FindFileByPath(file.Path()); err == nil {
		return valid, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validate(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	valid, err := protodesc.NewFile(protoutil.ProtoFromFileDescriptor(file), done)
	if err != nil {
		return nil, err
	}
	return valid, done.RegisterFile(valid)
}

// findProto also finds a file that was given by a longer or a shorter path than imports it, if only one fits.
func findProto(files []catalog.SchemaFile, name string) (file catalog.SchemaFile, found bool) {
	if i := slices.IndexFunc(files, func(f catalog.SchemaFile) bool { return f.Name == name }); i >= 0 {
		return files[i], true
	}
	if text, ok := builtIn(name); ok || strings.HasPrefix(name, "google/protobuf/") {
		return catalog.SchemaFile{Name: name, Text: text}, ok
	}
	for _, fits := range []func(string) bool{
		func(given string) bool { return strings.HasSuffix(given, "/"+name) },
		func(given string) bool { return path.Base(given) == path.Base(name) },
	} {
		if alike := slices.DeleteFunc(slices.Clone(files[1:]), func(f catalog.SchemaFile) bool { return !fits(f.Name) }); len(alike) == 1 {
			return catalog.SchemaFile{Name: name, Text: alike[0].Text}, true
		}
	}
	return catalog.SchemaFile{}, false
}

// parseProto takes a file's text, or its descriptor in base64, which is how some serializers register it.
func parseProto(f catalog.SchemaFile) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if binary, err := base64.StdEncoding.DecodeString(f.Text); err != nil || proto.Unmarshal(binary, file) != nil {
		handler := reporter.NewHandler(nil)
		syntax, err := parser.Parse(f.Name, strings.NewReader(f.Text), handler)
		if err != nil {
			return nil, err
		}
		if err := checkIdentifiers(syntax); err != nil {
			return nil, err
		}
		parsed, err := parser.ResultFromAST(syntax, true, handler)
		if err != nil {
			return nil, err
		}
		file = parsed.FileDescriptorProto()
	}
	if !namesFit(len(file.GetPackage()), file.MessageType, file.EnumType) {
		return nil, errLongName
	}
	file.Name, file.SourceCodeInfo, file.Service = &f.Name, nil, nil
	dropCustomOptions(file.ProtoReflect())
	fillJSONNames(file.MessageType)
	return file, nil
}

var errLongName = fmt.Errorf("a name is longer than %d bytes, with its package and the types around it", payload.MaxTypeName)

// checkIdentifiers comes before there is a descriptor, since making one copies a type's name for each of its fields.
func checkIdentifiers(file *ast.FileNode) error {
	return ast.Walk(file, &ast.SimpleVisitor{DoVisitIdentValueNode: func(n ast.IdentValueNode) error {
		if len(n.AsIdentifier()) > payload.MaxTypeName {
			return errLongName
		}
		return nil
	}})
}

// namesFit takes the length of the name of the scope that holds the types.
func namesFit(scope int, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) bool {
	for _, e := range enums {
		if scope+1+len(e.GetName()) > payload.MaxTypeName {
			return false
		}
	}
	for _, m := range messages {
		if !namesFit(scope+1+len(m.GetName()), m.NestedType, m.EnumType) {
			return false
		}
	}
	return scope <= payload.MaxTypeName
}

// fillJSONNames gives each field the name in JSON that the compiler expects, and that Python's descriptors leave out.
func fillJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		fillJSONNames(m.NestedType)
		for _, f := range m.Field {
			if f.JsonName != nil {
				continue
			}
			words := strings.Split(f.GetName(), "_")
			for i := 1; i < len(words); i++ {
				first := min(1, len(words[i]))
				words[i] = strings.ToUpper(words[i][:first]) + words[i][first:]
			}
			f.JsonName = new(strings.Join(words, ""))
		}
	}
}

// dropCustomOptions spares the need for the files that define them. They change nothing on the wire.
func dropCustomOptions(m protoreflect.Message) {
	m.SetUnknown(nil)
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case !field.IsList():
			dropCustomOptions(value.Message())
		default:
			list, kept := value.List(), 0
			for i := range list.Len() {
				if item := list.Get(i); !isCustomOption(item.Message().Interface()) {
					dropCustomOptions(item.Message())
					list.Set(kept, item)
					kept++
				}
			}
			list.Truncate(kept)
		}
		return true
	})
}

func isCustomOption(m proto.Message) bool {
	option, _ := m.(*descriptorpb.UninterpretedOption)
	return slices.ContainsFunc(option.GetName(), (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension)
}
