package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
)

const (
	proxyV2Signature = "\r\n\r\n\x00\r\nQUIT\n"
	proxyV1MaxLength = 107
)

var errProxyHeader = errors.New("what it sent is neither version 1 nor version 2")

// readProxyHeader reads HAProxy's PROXY header, and not a byte more, however it is
// split into segments. The address is not valid if the balancer speaks for itself.
func readProxyHeader(r io.Reader) (netip.AddrPort, error) {
	start := make([]byte, len(proxyV2Signature), proxyV1MaxLength)
	if _, err := io.ReadFull(r, start); err != nil {
		return netip.AddrPort{}, err
	}
	switch {
	case string(start) == proxyV2Signature:
		return readProxyV2(r)
	case string(start[:6]) == "PROXY ":
		return readProxyV1(r, start)
	}
	return netip.AddrPort{}, errProxyHeader
}

func readProxyV1(r io.Reader, line []byte) (netip.AddrPort, error) {
	for line[len(line)-1] != '\n' {
		if len(line) == proxyV1MaxLength {
			return netip.AddrPort{}, errProxyHeader
		}
		line = line[:len(line)+1]
		if _, err := io.ReadFull(r, line[len(line)-1:]); err != nil {
			return netip.AddrPort{}, err
		}
	}
	switch f := strings.Fields(string(line)); {
	case len(f) > 1 && f[1] == "UNKNOWN":
		return netip.AddrPort{}, nil
	case len(f) == 6 && (f[1] == "TCP4" || f[1] == "TCP6"):
		if client, err := netip.ParseAddrPort(net.JoinHostPort(f[2], f[4])); err == nil {
			return netip.AddrPortFrom(client.Addr().Unmap().WithZone(""), client.Port()), nil
		}
	}
	return netip.AddrPort{}, errProxyHeader
}

func readProxyV2(r io.Reader) (netip.AddrPort, error) {
	const local, proxied, tcp4, tcp6 = 0x20, 0x21, 0x11, 0x21
	var fixed [4]byte
	if _, err := io.ReadFull(r, fixed[:]); err != nil {
		return netip.AddrPort{}, err
	}
	body := make([]byte, binary.BigEndian.Uint16(fixed[2:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return netip.AddrPort{}, err
	}
	size := map[byte]int{tcp4: net.IPv4len, tcp6: net.IPv6len}[fixed[1]]
	switch {
	case fixed[0] == local, fixed[0] == proxied && size == 0:
		return netip.AddrPort{}, nil
	case fixed[0] != proxied || len(body) < 2*size+4:
		return netip.AddrPort{}, errProxyHeader
	}
	addr, _ := netip.AddrFromSlice(body[:size])
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(body[2*size:])), nil
}
