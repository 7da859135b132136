package control

import (
	"bytes"
	"encoding"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
)

var update = flag.Bool("update", false, "write openapi.json from the handlers")

func TestOpenAPIDescribesExactlyWhatTheHandlersTakeAndGive(t *testing.T) {
	made := append(must(json.MarshalIndent(describeAPI(t), "", " ")), '\n')
	if *update {
		check(os.WriteFile("openapi.json", made, 0o644))
	} else if !bytes.Equal(made, Description) {
		t.Error(`openapi.json is out of date: run "go test ./internal/control -run OpenAPI -update"`)
	}
	if err := must(openapi3.NewLoader().LoadFromData(made)).Validate(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestEveryRouteThatATokenOrTheConsoleMayUseExists(t *testing.T) {
	for _, pattern := range slices.Concat(tokenRoutes, consoleRoutes) {
		if routes[pattern].serve == nil {
			t.Errorf("there is no route %s", pattern)
		}
	}
}

func describeAPI(t *testing.T) *openapi3.T {
	d := describer{t: t, schemas: openapi3.Schemas{}, types: map[string]reflect.Type{}, comments: map[string]string{}}
	refusal := openapi3.NewResponse().WithDescription("A refusal or a fault. docs/api.md lists the statuses.").WithJSONSchemaRef(d.schema(reflect.TypeFor[api.Error](), false))
	doc := &openapi3.T{
		OpenAPI: "3.0.3", Paths: openapi3.NewPaths(),
		Info: &openapi3.Info{
			Title: "Weir's control API", Version: "1", License: &openapi3.License{Name: "Apache 2.0"},
			Description: "A client certificate logs in too. In a request, an absent field leaves the default or the present value. Later releases may add fields to answers.",
		},
		Security: openapi3.SecurityRequirements{{"password": {}}, {"token": {}}},
		Components: &openapi3.Components{Schemas: d.schemas, Responses: openapi3.ResponseBodies{"Error": {Value: refusal}}, SecuritySchemes: openapi3.SecuritySchemes{
			"password": {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "basic"}},
			"token":    {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "bearer"}},
		}},
	}
	all := maps.Clone(routes)
	for pattern := range probes {
		all[pattern] = handler{response: reflect.TypeFor[api.Health]()}
	}
	var tag string
	for line := range strings.Lines(string(must(os.ReadFile("testdata/operations.txt")))) {
		words := strings.Split(strings.TrimSpace(line), " | ")
		if len(words) == 1 {
			tag = words[0]
			continue
		}
		h, found := all[words[0]]
		if !found {
			t.Fatalf("operations.txt has %s, and no handler does", words[0])
		}
		delete(all, words[0])
		method, route, _ := strings.Cut(words[0], " ")
		op := d.operation(route, h)
		op.Tags, op.OperationID, op.Summary = []string{tag}, words[1], words[2]
		op.Responses.Set("default", &openapi3.ResponseRef{Ref: "#/components/responses/Error"})
		doc.AddOperation(route, method, op)
	}
	if len(all) > 0 {
		t.Fatalf("operations.txt lacks %q", slices.Sorted(maps.Keys(all)))
	}
	return doc
}

type describer struct {
	t        *testing.T
	schemas  openapi3.Schemas
	types    map[string]reflect.Type
	comments map[string]string // by "PACKAGE.TYPE" or "PACKAGE.TYPE.FIELD"
}

func (d describer) operation(route string, h handler) *openapi3.Operation {
	op := openapi3.NewOperation()
	if strings.Contains(route, "{name}") {
		op.AddParameter(openapi3.NewPathParameter("name").WithSchema(openapi3.NewStringSchema()))
	}
	for _, name := range h.parameters {
		op.AddParameter(openapi3.NewQueryParameter(name).WithSchema(openapi3.NewStringSchema()))
	}
	if h.serve == nil {
		op.Security = &openapi3.SecurityRequirements{}
	}
	if h.request != nil {
		op.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(true).WithJSONSchemaRef(d.schema(h.request, true))}
	}
	about, mediaType, response := "Success", "application/json", h.response
	if lines, ok := reflect.Zero(response).Interface().(liner); ok {
		about, mediaType, response = "Lines of JSON, each of this form", "application/jsonl", lines.line()
	}
	success := openapi3.NewResponse().WithDescription(about).WithContent(openapi3.NewContentWithSchemaRef(d.schema(response, false), []string{mediaType}))
	op.Responses = openapi3.NewResponses(openapi3.WithStatus(http.StatusOK, &openapi3.ResponseRef{Value: success}))
	return op
}

// schema follows encoding/json.
func (d describer) schema(t reflect.Type, request bool) *openapi3.SchemaRef {
	s := openapi3.NewSchema()
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return d.schema(t.Elem(), request)
	case t == reflect.TypeFor[time.Time]():
		s = openapi3.NewDateTimeSchema()
	case t == reflect.TypeFor[json.RawMessage]():
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String:
		s = openapi3.NewStringSchema()
	case kind == reflect.Bool:
		s = openapi3.NewBoolSchema()
	case kind == reflect.Float64:
		s = openapi3.NewFloat64Schema()
	case kind >= reflect.Int && kind <= reflect.Uint64:
		s = openapi3.NewInt64Schema()
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s = openapi3.NewBytesSchema()
	case kind == reflect.Slice, kind == reflect.Array:
		s = openapi3.NewArraySchema()
		if s.Items = d.schema(t.Elem(), request); t.Elem().Kind() == reflect.Slice {
			s.Items.Value.Nullable = true
		}
	case kind == reflect.Map:
		s = openapi3.NewObjectSchema()
		if s.AdditionalProperties.Schema = d.schema(t.Elem(), request); t.Elem().Kind() == reflect.Slice {
			s.AdditionalProperties.Schema.Value.Nullable = true
		}
	case kind == reflect.Struct && t.Name() == "":
		d.addFields(s, t, request)
	case kind == reflect.Struct:
		return d.component(t, request)
	default:
		d.t.Fatalf("cannot describe %v", t)
	}
	return s.NewRef()
}

// component names a type of another package than api after that too, unless it is plain data for the API.
func (d describer) component(t reflect.Type, request bool) *openapi3.SchemaRef {
	name := t.Name()
	if pkg := path.Base(t.PkgPath()); pkg != "api" && (pkg != "access" || name == "Grant" || name == "Explanation" || name == "Holders") {
		name = strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	switch known := d.types[name]; {
	case known == nil:
		s := &openapi3.Schema{Description: d.comment(t, "")}
		d.types[name], d.schemas[name] = t, s.NewRef()
		d.addFields(s, t, request)
	case known != t:
		d.t.Fatalf("%v and %v are both called %s", known, t, name)
	case request:
		d.schemas[name].Value.Required = nil
	}
	return &openapi3.SchemaRef{Ref: "#/components/schemas/" + name}
}

func (d describer) addFields(s *openapi3.Schema, t reflect.Type, request bool) {
	s.Type, s.Properties = &openapi3.Types{openapi3.TypeObject}, openapi3.Schemas{}
	if request {
		s.WithoutAdditionalProperties()
	}
	// A field hides those of its name that are embedded deeper.
	for level := []reflect.Type{t}; len(level) > 0; level = level[1:] {
		for field := range level[0].Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case field.Anonymous && name == "":
				level = append(level, field.Type)
				continue
			case !field.IsExported(), name == "-", s.Properties[name] != nil:
				continue
			case name == "":
				d.t.Fatalf("%v.%s has no name in JSON", level[0], field.Name)
			}
			property, kind := d.schema(field.Type, request), field.Type.Kind()
			nullable := options == "" && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer)
			if nullable && property.Value == nil {
				property = (&openapi3.Schema{AllOf: openapi3.SchemaRefs{property}}).NewRef()
			}
			if s.Properties[name] = property; property.Value != nil {
				property.Value.Nullable, property.Value.Description = nullable, d.comment(level[0], field.Name)
			}
			if options == "" && !request {
				s.Required = append(s.Required, name)
			}
		}
	}
}

func (d describer) comment(t reflect.Type, field string) string {
	pkg := t.PkgPath()
	if _, read := d.comments[pkg]; !read && pkg != "" {
		d.comments[pkg] = ""
		for _, name := range must(filepath.Glob(filepath.Join(weirtest.Root(), strings.TrimPrefix(pkg, "github.com/weirproxy/weir"), "*.go"))) {
			d.readComments(pkg, must(parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)))
		}
	}
	return strings.Join(strings.Fields(d.comments[pkg+"."+t.Name()+"."+field]), " ")
}

func (d describer) readComments(pkg string, file *ast.File) {
	for node := range ast.Preorder(file) {
		decl, ok := node.(*ast.GenDecl)
		if !ok || decl.Tok != token.TYPE {
			continue
		}
		spec := decl.Specs[0].(*ast.TypeSpec)
		prefix := pkg + "." + spec.Name.Name + "."
		d.comments[prefix] = decl.Doc.Text()
		if fields, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range fields.Fields.List {
				for _, name := range field.Names {
					d.comments[prefix+name.Name] = field.Doc.Text() + field.Comment.Text()
				}
			}
		}
	}
}
