package node

import (
	"context"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weirproxy/weir/internal/record"
)

// Logger writes to w as the config says. Both formats quote what users supplied.
func (l Log) Logger(w io.Writer) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if l.Format == "json" {
		encoder = zapcore.NewJSONEncoder(format)
	}
	level, _ := zapcore.ParseLevel(l.Level) // checked with the config; empty is info
	adjustable := zap.NewAtomicLevelAt(level)
	return zap.New(adjustableCore{zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), adjustable), &adjustable})
}

type adjustableCore struct {
	zapcore.Core
	level *zap.AtomicLevel
}

// LogLevel is the handle on the level of a logger that Logger made, and nil for any other.
func LogLevel(log *zap.Logger) *zap.AtomicLevel {
	core, _ := log.Core().(adjustableCore)
	return core.level
}

const (
	repeatWindow = 10 * time.Second
	maxRepeating = 4096
)

// An eventLog writes each event at once. A denied client retries many times a second, so
// an event that comes again within the window is counted, and written once more at its end.
type eventLog struct {
	log *zap.Logger

	mu      sync.Mutex
	repeats map[record.Event]int // without their peers
}

func newEventLog(log *zap.Logger) *eventLog {
	return &eventLog{log: log, repeats: map[record.Event]int{}}
}

func (l *eventLog) write(e record.Event) {
	if l.log.Core().Enabled(levelOf(e.Kind)) && (e.Kind == record.Changed || !l.isRepeat(e)) {
		l.line(e, 0)
	}
}

func (l *eventLog) isRepeat(e record.Event) bool {
	e.Peer = ""
	l.mu.Lock()
	defer l.mu.Unlock()
	count, seen := l.repeats[e]
	switch {
	case seen:
		l.repeats[e] = count + 1
	case len(l.repeats) < maxRepeating:
		l.repeats[e] = 0
	}
	return seen
}

func (l *eventLog) flushEvery(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-time.After(repeatWindow):
		case <-ctx.Done():
		}
		l.mu.Lock()
		repeats := l.repeats
		l.repeats = map[record.Event]int{}
		l.mu.Unlock()
		for e, count := range repeats {
			if count > 0 {
				l.line(e, count)
			}
		}
	}
}

func levelOf(kind record.EventKind) zapcore.Level {
	switch kind {
	case record.LoggedIn, record.Changed:
		return zap.InfoLevel
	case record.Fault, record.InvalidRecord, record.ForgedEntry:
		return zap.ErrorLevel
	}
	return zap.WarnLevel
}

func (l *eventLog) line(e record.Event, repeats int) {
	var fields []zap.Field
	text := func(name, value string) {
		if value != "" {
			fields = append(fields, zap.String(name, value))
		}
	}
	text("user", e.User)
	text("right", string(e.Right))
	if e.Object.Kind != "" {
		text("object", e.Object.String())
	}
	text("reason", e.Reason)
	text("peer", e.Peer)
	if e.Count > 0 {
		fields = append(fields, zap.Int("records", e.Count))
	}
	if repeats > 0 {
		fields = append(fields, zap.Int("repeats", repeats))
	}
	l.log.Log(levelOf(e.Kind), string(e.Kind), fields...)
}
