package schema

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
)

func TestEachLagOfTheRegistryGetsItsOwnGrace(t *testing.T) {
	inSite(t, func(_ *testing.T, s *site) {
		r := s.replica()
		for i, name := range []string{"a", "b", "c"} {
			s.refuses(r, i+1, payload.ErrUnavailable)
			s.Register("people-value", pair(name, "z"))
			time.Sleep(backoff)
			s.reads(r, i+1, `{"`+name+`":"Ann","z":"123"}`)
			time.Sleep(2 * grace)
		}
	})
}

func TestOldRecordWithAMadeUpIdDoesNotCostNewSchemasTheirGrace(t *testing.T) {
	inSite(t, func(_ *testing.T, s *site) {
		r := s.replica()
		s.refuses(r, 99, payload.ErrUnavailable)
		for range 12 { // one reader after another comes to it
			time.Sleep(forgiveAfter / 8)
			s.refuses(r, 99, ErrUnknown)
		}
		s.refuses(r, 1, payload.ErrUnavailable)
	})
}

func TestBearerTokenIsSentToTheRegistry(t *testing.T) {
	inSite(t, func(_ *testing.T, s *site) {
		id := s.Register("a", pair("name", "ssn"))
		s.front = func(w http.ResponseWriter, request *http.Request) {
			if request.Body = http.NoBody; request.Header.Get("Authorization") == "Bearer sesame" {
				s.ServeHTTP(w, request)
			} else {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
		s.token = "another"
		s.refuses(s.replica(), id, payload.ErrUnavailable)
		s.token = "sesame"
		s.reads(s.replica(), id, person)
	})
}

// The compiler spells out the full name of every field.
func TestProtobufSchemaWithVastNamesIsRefused(t *testing.T) {
	deep := &descriptorpb.DescriptorProto{Name: new("M")}
	for range 600 {
		deep = &descriptorpb.DescriptorProto{Name: new("M"), NestedType: []*descriptorpb.DescriptorProto{deep}}
	}
	descriptor, _ := proto.Marshal(&descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{deep}})
	long := strings.Repeat("N", 2000)
	for _, text := range []string{
		`syntax = "proto3"; message ` + long + ` { int32 a = 1; }`,
		`syntax = "proto3"; message M {} enum ` + long + ` { A = 0; }`,
		`syntax = "proto3"; message M {} service ` + long + ` {}`,
		`syntax = "proto3"; message ` + long[:600] + ` { enum ` + long[:600] + ` { A = 0; } }`,
		base64.StdEncoding.EncodeToString(descriptor),
	} {
		_, err := Compile(catalog.Protobuf, &catalog.Schema{Files: []catalog.SchemaFile{{Name: "a.proto", Text: text}}})
		if err == nil || !strings.Contains(err.Error(), "longer than") {
			t.Errorf("%.40s: got %.200v", text, err)
		}
	}
}
