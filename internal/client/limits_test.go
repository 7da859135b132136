package client

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/wire"
)

func TestHeadersPast4KiBAreRefused(t *testing.T) {
	half := "h=" + strings.Repeat("x", 2<<10)
	_, err := NewTemplate("one", "", []string{half, half})
	expectError(t, err, "limit of 4 KiB")
}

func TestAGatewayThatIsSilentAtFirstIsGivenUpOn(t *testing.T) {
	defer func(limit time.Duration) { startTimeout = limit }(startTimeout)
	startTimeout = 50 * time.Millisecond
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	_, _, err := connect(t.Context(), wire.Endpoint{Seeds: []string{silent.Addr().String()}}, "one")
	expectError(t, err, "no answer within 50ms")
}
