package relay

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"
)

const noClient, refusedHeader = "invalid AddrPort", "refused"

var proxyHeaders = map[string]string{
	"PROXY TCP4 192.0.2.1 192.0.2.9 1001 9192\r\n":       "192.0.2.1:1001",
	"PROXY TCP6 2001:db8::1%x 2001:db8::9 1001 9192\r\n": "[2001:db8::1]:1001",
	"PROXY TCP6 ::ffff:192.0.2.1 ::1 1001 9192\r\n":      "192.0.2.1:1001",
	"PROXY UNKNOWN\r\n":                                  noClient,
	"PROXY TCP4 192.0.2.1 192.0.2.9 70000 9192\r\n":      refusedHeader,
	"PROXY TCP4 name 192.0.2.9 1 9192\r\n":               refusedHeader,
	"PROXY UNKNOWN " + strings.Repeat("x", 100) + "\r\n": refusedHeader,
	"GET / HTTP/1.1\r\n":                                 refusedHeader,

	proxyV2Signature + "\x21\x11\x00\x0c\xc0\x00\x02\x03\xc0\x00\x02\x09\x03\xeb\x23\xe8":                                         "192.0.2.3:1003",
	proxyV2Signature + "\x21\x21\x00\x24" + strings.Repeat("\x00", 15) + "\x01" + strings.Repeat("\x00", 16) + "\x00\x07\x00\x08": "[::1]:7",
	proxyV2Signature + "\x20\x00\x00\x00":     noClient,
	proxyV2Signature + "\x21\x11\x00\x01\x00": refusedHeader,
	proxyV2Signature + "\x31\x11\x00\x00":     refusedHeader,
}

func TestProxyHeaderNamesTheClientAndTakesNoByteMore(t *testing.T) {
	for header, want := range proxyHeaders {
		r := strings.NewReader(header + "hello")
		client, err := readProxyHeader(r)
		if got := client.String(); (err != nil) != (want == refusedHeader) || err == nil && (got != want || r.Len() != len("hello")) {
			t.Errorf("%q: got %s and %v with %d bytes left, want %s", header, got, err, r.Len(), want)
		}
	}
}

func FuzzProxyHeader(f *testing.F) {
	for header := range proxyHeaders {
		f.Add([]byte(header))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		whole := bytes.NewReader(input)
		client, err := readProxyHeader(whole)
		if err != nil {
			return
		}
		header := input[:len(input)-whole.Len()]
		if again, err := readProxyHeader(iotest.OneByteReader(bytes.NewReader(header))); err != nil || again != client {
			t.Errorf("whole it gave %v, and a byte at a time %v, %v", client, again, err)
		}
	})
}
