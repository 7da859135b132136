package node

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// A Size is a number of bytes, written as 1048576, 1024KiB or 1MiB.
type Size int64

const (
	kib Size = 1 << 10
	mib Size = 1 << 20
	gib Size = 1 << 30

	maxSize = 1024 * gib
)

var (
	sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([A-Za-z]*)$`)
	// A bare K, M or G is left out: it is binary to Java and decimal to Kubernetes.
	sizeUnits = map[string]Size{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"kib": kib, "mib": mib, "gib": gib, "ki": kib, "mi": mib, "gi": gib,
	}
)

// UnmarshalText reads a number and its unit.
func (s *Size) UnmarshalText(text []byte) error {
	const hint = "\nhint: write a size such as 512KiB, 256MiB or 1GiB"
	parts := sizeForm.FindStringSubmatch(string(text))
	if parts == nil {
		return errors.New("this is not a size" + hint)
	}
	unit, known := sizeUnits[strings.ToLower(parts[2])]
	number, err := strconv.ParseFloat(parts[1], 64)
	switch bytes := number * float64(unit); {
	case !known:
		return errors.New("the unit is unknown or ambiguous" + hint)
	case unit == 1 && strings.Contains(parts[1], "."):
		return errors.New("a size with a fraction needs a unit" + hint)
	case err != nil || bytes > float64(maxSize):
		return fmt.Errorf("a size is at most %v", maxSize)
	default:
		*s = Size(bytes + 0.5)
		return nil
	}
}

func (s Size) String() string {
	switch {
	case s == 0 || s%kib != 0:
		return fmt.Sprintf("%dB", s)
	case s%mib != 0:
		return fmt.Sprintf("%dKiB", s/kib)
	case s%gib != 0:
		return fmt.Sprintf("%dMiB", s/mib)
	}
	return fmt.Sprintf("%dGiB", s/gib)
}

// Networks are written as IP addresses and CIDR ranges.
type Networks []network

type network netip.Prefix

// Prefixes returns the networks, with a lone address as a prefix of full length.
func (n Networks) Prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, each := range n {
		prefixes = append(prefixes, netip.Prefix(each))
	}
	return prefixes
}

func (n *network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if address, notLone := netip.ParseAddr(string(text)); notLone == nil {
		prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	if err != nil {
		return errors.New("this is neither an IP address nor a range\nhint: write it as 192.0.2.7 or 192.0.2.0/24; a host name will not do")
	}
	*n = network(prefix.Masked())
	return nil
}

var hostName = regexp.MustCompile(`^[\w-]{1,63}(\.[\w-]{1,63})*\.?$`)

func validHost(host string) bool { return isIP(host) || len(host) <= 253 && hostName.MatchString(host) }

func isIP(host string) bool { return net.ParseIP(host) != nil }

// isWildcard reports whether listening on host means listening on every address.
func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// splitHostPort allows what only a listener can use: an empty host, and port 0.
func splitHostPort(address string) (string, int, error) {
	if strings.Contains(address, "://") {
		return "", 0, errors.New("an address has no scheme")
	}
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, errors.New("it is not a host and a port")
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, errors.New("a port is a number up to 65535")
	}
	if host != "" && !validHost(host) {
		return "", 0, errors.New("the host is neither a name nor an IP address")
	}
	return host, int(port), nil
}

// splitDialable takes apart an address that can be connected to.
func splitDialable(address string) (string, int, error) {
	host, port, err := splitHostPort(address)
	if err == nil && (isWildcard(host) || port == 0) {
		err = errors.New("nothing can connect to that address")
	}
	return host, port, err
}

// splitHostOptionalPort is splitDialable, but gives port 0 for a host alone.
func splitHostOptionalPort(address string) (string, int, error) {
	host := strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
	if !validHost(host) {
		return splitDialable(address)
	}
	if isWildcard(host) {
		return "", 0, errors.New("nothing can connect to that address")
	}
	return host, 0, nil
}

// splitAddresses also takes Kafka's own form of a list, with commas between.
func splitAddresses(lists []string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' })
}
