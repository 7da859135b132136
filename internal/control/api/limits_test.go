package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnAnswerPastTheLimitIsCalledTooLarge(t *testing.T) {
	defer func(limit int) { maxResponseBytes = limit }(maxResponseBytes)
	maxResponseBytes = 1 << 20
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(Outcome{Warnings: []string{strings.Repeat("x", 1<<20)}})
	}))
	defer server.Close()
	c, err := NewClient(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig, "admin", "a password")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.RewrapKeys(t.Context()); !strings.Contains(fmt.Sprint(err), "over the limit of 1 MiB") {
		t.Error(err)
	}
}
