package login

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A rule maps part of a certificate to a user's name.
type rule struct {
	kind     string // RULE for the subject; URI, DNS or EMAIL for an alternative name
	pattern  *regexp.Regexp
	template string // for Regexp.Expand
	letters  string // L for lower case, U for upper
}

var (
	// ruleSyntax is that of Kafka's ssl.principal.mapping.rules, with three more kinds.
	ruleSyntax = regexp.MustCompile(`^\s*(?:DEFAULT|(RULE|URI|DNS|EMAIL):((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	// replacementSyntax finds what is special in a replacement of Java's.
	replacementSyntax = regexp.MustCompile(`\\.|\$\d+|\$\{\w+\}|\$`)
)

// parseRules accepts several rules in one entry, between commas, so that a broker's
// setting can be pasted whole.
func parseRules(entries []string) ([]rule, error) {
	var rules []rule
	for _, entry := range entries {
		for rest, more := entry, true; more; more = strings.TrimSpace(rest) != "" {
			match := ruleSyntax.FindStringSubmatch(rest)
			if match == nil {
				return nil, fmt.Errorf("logins.certificates.rules: cannot read %q\n"+
					`hint: write DEFAULT or KIND:pattern/replacement/[LU], where KIND is RULE, URI, DNS or EMAIL, and \/ for a slash`, rest)
			}
			r, err := newRule(match[1], match[2], match[3], match[4])
			if err != nil {
				return nil, fmt.Errorf("logins.certificates.rules: cannot use %q: %w", match[0], err)
			}
			rules, rest = append(rules, r), rest[len(match[0]):]
		}
	}
	return rules, nil
}

func newRule(kind, pattern, replacement, letters string) (rule, error) {
	if kind == "" { // DEFAULT
		kind, pattern, replacement = "RULE", "(?s).*", "$0"
	}
	// Alone first: in a group, a stray parenthesis could escape the anchors.
	if _, err := regexp.Compile(pattern); err != nil {
		return rule{}, err
	}
	whole, err := regexp.Compile(`^(?:` + pattern + `)$`)
	if err != nil {
		return rule{}, err
	}
	template := replacementSyntax.ReplaceAllStringFunc(replacement, func(special string) string {
		if escaped, ok := strings.CutPrefix(special, `\`); ok {
			return strings.ReplaceAll(escaped, "$", "$$")
		}
		group := strings.Trim(special, "${}")
		if n, notNumber := strconv.Atoi(group); notNumber == nil && n <= whole.NumSubexp() {
			group = strconv.Itoa(n)
		} else if whole.SubexpIndex(group) < 0 {
			err = fmt.Errorf("the pattern has no group %s", special)
		}
		return "${" + group + "}"
	})
	if template == "" {
		err = errors.New("the replacement is empty")
	}
	return rule{kind: kind, pattern: whole, template: template, letters: letters}, err
}

// apply returns the different names that the rule makes of the texts it matches.
func (r rule) apply(texts []string) (names []string) {
	for _, text := range texts {
		match := r.pattern.FindStringSubmatchIndex(text)
		if match == nil {
			continue
		}
		name := string(r.pattern.ExpandString(nil, r.template, text, match))
		switch r.letters {
		case "L":
			name = strings.ToLower(name)
		case "U":
			name = strings.ToUpper(name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
