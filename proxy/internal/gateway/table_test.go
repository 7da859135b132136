package gateway

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

func TestTableHasEveryAPIThatKmsgKnows(t *testing.T) {
	for key := range int16(kmsg.MaxKey + 1) {
		if _, listed := table[kmsg.Key(key)]; !listed && kmsg.RequestForKey(key) != nil {
			t.Errorf("%s is neither served nor refused", kmsg.NameForKey(key))
		}
	}
}

func TestTableServesOnlyVersionsThatKmsgCanRead(t *testing.T) {
	for key, row := range table {
		req := kmsg.RequestForKey(int16(key))
		switch {
		case req == nil:
			t.Errorf("kmsg does not know API %d", key)
		case !row.served:
		case row.oldest < 0 || row.oldest > row.newest || row.newest > req.MaxVersion():
			t.Errorf("%s is served from %d to %d, and kmsg knows 0 to %d", key.Name(), row.oldest, row.newest, req.MaxVersion())
		case row.handle == nil && key != kmsg.Produce:
			t.Errorf("%s has no handler", key.Name())
		}
	}
}

func TestEveryHostInAServedResponseIsRewritten(t *testing.T) {
	const real, rewritten = "real.invalid", "weir.invalid"
	var moved int
	for key, row := range table {
		if !row.served {
			continue
		}
		resp := kmsg.ResponseForKey(int16(key))
		eachHost(reflect.ValueOf(resp), "", true, func(_ string, host reflect.Value) { host.SetString(real) })
		err := wire.RewriteAddresses(resp, func(int32, wire.Address) (wire.Address, error) {
			moved++
			return wire.Address{Host: rewritten, Port: 1}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		eachHost(reflect.ValueOf(resp), key.Name(), false, func(path string, host reflect.Value) {
			if host.String() == real && !namesNoBroker(path) {
				t.Errorf("%s reaches the client as the broker wrote it", path)
			}
		})
	}
	if moved < 8 {
		t.Errorf("only %d addresses were found, so the search is broken", moved)
	}
}

// namesNoBroker knows the hosts of clients: members of groups, Streams applications, and those that ACLs name.
func namesNoBroker(path string) bool {
	return strings.HasSuffix(path, ".ClientHost") || strings.HasSuffix(path, ".UserEndpoint.Host") ||
		slices.Contains([]string{"DescribeACLs.Resources.ACLs.Host", "DeleteACLs.Results.MatchingACLs.Host"}, path)
}

// eachHost visits every text field named like a host. With grow, it first gives each list an item.
func eachHost(v reflect.Value, path string, grow bool, visit func(path string, host reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if grow && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		eachHost(v.Elem(), path, grow, visit)
	case reflect.Slice:
		if grow {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			eachHost(v.Index(i), path, grow, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				eachHost(value, path+"."+field.Name, grow, visit)
			}
		}
	case reflect.String:
		if strings.Contains(path[strings.LastIndex(path, ".")+1:], "Host") {
			visit(path, v)
		}
	}
}
