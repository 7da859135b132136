package sources

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A loss is what happens to one produce request. Either kind breaks its connection.
type loss int

const (
	requestLost loss = iota + 1
	answerLost
)

// A lossy stands before a plaintext Kafka cluster, or a gateway, and loses some of
// the produce requests for one topic, or their answers.
type lossy struct {
	t       *testing.T
	topic   [][]byte // its name and its id
	running sync.WaitGroup
	ended   chan struct{}

	mu     sync.Mutex
	fronts map[string]*net.TCPAddr // by the address behind
	losses []loss                  // for the next requests; zero passes
}

func newLossy(t *testing.T, topic string, id [16]byte, losses ...loss) *lossy {
	l := &lossy{t: t, topic: [][]byte{[]byte(topic), id[:]}, fronts: map[string]*net.TCPAddr{}, losses: losses}
	l.ended = make(chan struct{})
	t.Cleanup(func() {
		close(l.ended)
		l.running.Wait()
	})
	return l
}

func (l *lossy) lossesLeft() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.losses)
}

// before returns the address that stands for another.
func (l *lossy) before(address string) *net.TCPAddr {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fronts[address] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		l.fronts[address] = listener.Addr().(*net.TCPAddr)
		l.running.Go(func() {
			<-l.ended
			listener.Close()
		})
		l.running.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				l.running.Go(func() { l.relay(client, address) })
			}
		})
	}
	return l.fronts[address]
}

type request struct {
	key     kmsg.Key
	version int16
	loss    loss
}

func (l *lossy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	requests := make(chan request, 1000) // none here goes without an answer
	l.running.Go(func() {
		defer server.Close()
		for frame := readFrame(client); frame != nil; frame = readFrame(client) {
			r := request{key: kmsg.Key(binary.BigEndian.Uint16(frame)), version: int16(binary.BigEndian.Uint16(frame[2:]))}
			if r.key == kmsg.Produce {
				r.loss = l.nextLoss(frame)
			}
			if requests <- r; r.loss == requestLost || !writeFrame(server, frame) {
				return
			}
		}
	})
	for frame := readFrame(server); frame != nil; frame = readFrame(server) {
		r := <-requests
		if r.key == kmsg.Metadata {
			frame = l.advertise(frame, r.version)
		}
		if r.loss == answerLost || !writeFrame(client, frame) {
			return
		}
	}
}

func (l *lossy) nextLoss(frame []byte) (next loss) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.losses) > 0 && slices.ContainsFunc(l.topic, func(name []byte) bool { return bytes.Contains(frame, name) }) {
		next, l.losses = l.losses[0], l.losses[1:]
	}
	return next
}

func (l *lossy) advertise(frame []byte, version int16) []byte {
	resp, header := kmsg.MetadataResponse{Version: version}, 4
	if resp.IsFlexible() {
		header++
	}
	if err := resp.ReadFrom(frame[header:]); err != nil {
		l.t.Error(err)
	}
	for i, b := range resp.Brokers {
		front := l.before(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
		resp.Brokers[i].Host, resp.Brokers[i].Port = front.IP.String(), int32(front.Port)
	}
	return resp.AppendTo(slices.Clone(frame[:header]))
}

func readFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(w io.Writer, frame []byte) bool {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err == nil
}
