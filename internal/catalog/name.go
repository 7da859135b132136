package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on names, in bytes, and on patterns.
const (
	maxStreamName = 249 // Kafka's own
	maxName       = 255 // users and roles
	maxOtherName  = 1024
	maxWildcards  = 8
)

// kafkasTopics are the topics in which brokers keep their own state.
var kafkasTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata", "__remote_log_metadata"}

// ReservedTopic reports whether a topic belongs to Weir or to Kafka, and so can
// never be a stream.
func ReservedTopic(name string) bool {
	// Kafka takes "." and "_" for one character when it looks for collisions.
	name = strings.ReplaceAll(name, ".", "_")
	return strings.HasPrefix(name, record.InternalPrefix) || slices.Contains(kafkasTopics, name)
}

// IsPattern reports whether a grant on this name would reach other names too.
func IsPattern(name string) bool { return strings.Contains(name, "*") }

// Match reports whether name matches a pattern in which each * stands for any
// run of characters. If name is itself a pattern, a match means that pattern
// covers everything that name does.
func Match(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}

// CheckName says why one object cannot have this name.
func CheckName(o record.Object) error {
	if IsPattern(o.Name) {
		return badName(o, "* is for patterns")
	}
	return CheckPattern(o)
}

// CheckPattern says why a grant cannot be on this name or pattern.
func CheckPattern(o record.Object) error {
	switch {
	case o.Kind.Rights() == nil:
		return fmt.Errorf("%.40q is not a kind of object", o.Kind)
	case o.Name == "":
		return badName(o, "it is empty")
	case !utf8.ValidString(o.Name) || strings.ContainsFunc(o.Name, unprintable):
		return badName(o, "it has a character that does not print")
	case strings.Count(o.Name, "*") > maxWildcards:
		return badName(o, "it has more than %d wildcards", maxWildcards)
	}
	switch o.Kind {
	case record.Cluster:
		if o != record.TheCluster {
			return badName(o, `there is one cluster, written "cluster"`)
		}
		return nil
	case record.Stream, record.View:
		if ReservedTopic(o.Name) {
			return badName(o, "the topic is reserved for Weir's or Kafka's own state")
		}
		return checkWord(o, maxStreamName, "._-")
	case record.Role, record.Query, record.Model, record.Operator:
		return checkWord(o, maxName, "._-")
	case record.User:
		return checkUserName(o)
	default:
		return checkLength(o, maxOtherName)
	}
}

// checkUserName is lenient, because certificates and identity providers name users too.
func checkUserName(o record.Object) error {
	if strings.TrimSpace(o.Name) != o.Name || o.Name[0] == '-' {
		return badName(o, "it begins with a dash or a space, or ends with a space")
	}
	return checkPathElement(o, maxName)
}

func checkWord(o record.Object, limit int, punctuation string) error {
	for _, c := range o.Name {
		alphanumeric := c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c))
		if !alphanumeric && c != '*' && !strings.ContainsRune(punctuation, c) {
			return badName(o, "only ASCII letters, digits and the characters %q are allowed", punctuation)
		}
	}
	return checkPathElement(o, limit)
}

func checkPathElement(o record.Object, limit int) error {
	if o.Name == "." || o.Name == ".." || o.Name == "/" {
		return badName(o, "it has a meaning in paths")
	}
	return checkLength(o, limit)
}

func checkLength(o record.Object, limit int) error {
	if len(o.Name) > limit {
		return badName(o, "it has %d bytes, and the limit is %d", len(o.Name), limit)
	}
	return nil
}

func unprintable(c rune) bool { return !unicode.IsPrint(c) }

func badName(o record.Object, why string, args ...any) error {
	return fmt.Errorf("%.80q cannot name a %s: %s", o.Name, o.Kind, fmt.Sprintf(why, args...))
}
