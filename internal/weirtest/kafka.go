package weirtest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// KafkaOptions describe a cluster. The zero value is one open broker of the
// version that scripts/kafka prefers.
type KafkaOptions struct {
	Brokers int
	Version string
	SASL    bool              // SCRAM over plaintext, and ACLs
	Set     map[string]string // broker settings
}

// A Kafka is a running Apache Kafka cluster. Its brokers are numbered from 1.
type Kafka struct {
	Addrs []string // broker n is at Addrs[n-1]
	Dir   string   // broker n keeps its logs in Dir/broker-n/data

	// With SASL, these are the super user's. ClientConfig is a file for the
	// --command-config of Kafka's tools.
	User         string
	Password     record.Secret
	ClientConfig string

	t testing.TB
}

// StartKafka starts a cluster that lives as long as the test. Like everything in
// this file it downloads nothing: it treats missing jars as Need does a program.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	classpath(t, options.Version)
	k := &Kafka{Dir: t.TempDir(), t: t}
	args := []string{"--brokers", strconv.Itoa(max(options.Brokers, 1)), "--while", strconv.Itoa(os.Getpid())}
	if options.Version != "" {
		args = append(args, "--version", options.Version)
	}
	if options.SASL {
		args = append(args, "--sasl")
	}
	for _, key := range slices.Sorted(maps.Keys(options.Set)) {
		args = append(args, "--set", key+"="+options.Set[key])
	}
	k.Addrs = strings.Split(k.run("start", args...), ",")
	t.Cleanup(func() { k.run("stop") })

	if options.SASL {
		password, err := os.ReadFile(filepath.Join(k.Dir, "admin.password"))
		if err != nil {
			t.Fatal(err)
		}
		k.User, k.Password = "admin", record.Secret(strings.TrimSpace(string(password)))
		k.ClientConfig = filepath.Join(k.Dir, "admin.properties")
	}
	return k
}

// Endpoint reaches the cluster directly, as its super user if it has one.
func (k *Kafka) Endpoint() wire.Endpoint {
	endpoint := wire.Endpoint{Seeds: k.Addrs}
	if k.User != "" {
		endpoint.SASL = scram.Auth{User: k.User, Pass: k.Password.Reveal()}.AsSha256Mechanism()
	}
	return endpoint
}

// Kill ends broker n as kill -9 does.
func (k *Kafka) Kill(n int) {
	k.t.Helper()
	k.run("kill", strconv.Itoa(n))
}

// PID is the id of broker n's process.
func (k *Kafka) PID(n int) int {
	k.t.Helper()
	text, _ := os.ReadFile(filepath.Join(k.Dir, fmt.Sprint("broker-", n), "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		k.t.Fatalf("broker %d has no process id: %v", n, err)
	}
	return pid
}

// Restart starts broker n again, at its old address, and waits until it is ready.
func (k *Kafka) Restart(n int) {
	k.t.Helper()
	k.run("restart", strconv.Itoa(n))
}

func (k *Kafka) run(command string, args ...string) string {
	k.t.Helper()
	out, err := exec.Command(kafkaScript(), append([]string{command, "--offline", "--dir", k.Dir}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		k.t.Fatalf("scripts/kafka %s: %v\n%s", command, err, exit.Stderr)
	} else if err != nil {
		k.t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// KafkaTool returns a command, not yet started, for one of Kafka's own tools,
// such as "console-consumer". Its process is the JVM itself, and is killed when
// the test ends.
func KafkaTool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	KafkaClasspath(t)
	return exec.CommandContext(t.Context(), kafkaScript(), append([]string{"tool", "--offline", name}, args...)...)
}

// MirrorMaker returns the command, not yet started, that runs MirrorMaker 2 from a file of properties.
func MirrorMaker(t testing.TB, properties string) *exec.Cmd {
	t.Helper()
	const version = "3.9.2"
	classpath(t, version)
	return exec.CommandContext(t.Context(), kafkaScript(), "tool", "--offline", "--version", version, "mirror-maker", properties)
}

// KafkaClasspath returns a Java class path with Kafka's clients, Streams and Connect.
func KafkaClasspath(t testing.TB) string {
	t.Helper()
	return classpath(t, "")
}

func classpath(t testing.TB, version string) string {
	t.Helper()
	Need(t, "bash")
	Need(t, "java")
	script := exec.Command(kafkaScript(), "classpath", "--offline")
	if version != "" {
		script.Args = append(script.Args, "--version", version)
	}
	var complaint strings.Builder
	script.Stderr = &complaint
	out, err := script.Output()
	const notFetched = 3
	if script.ProcessState.ExitCode() == notFetched {
		lacking(t, strings.TrimSpace(complaint.String()))
	} else if err != nil {
		t.Fatalf("scripts/kafka classpath: %v\n%s", err, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func kafkaScript() string { return filepath.Join(Root(), "scripts", "kafka") }
