package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/record"
)

const labelWord = `[a-z0-9][a-z0-9._-]{0,31}`

var (
	isLabelWord = regexp.MustCompile(`^` + labelWord + `$`).MatchString
	isLabel     = regexp.MustCompile(`^(` + labelWord + `)?(:` + labelWord + `(,` + labelWord + `)*)?$`).MatchString

	maxDeclared = map[string]int{"levels": 16, "categories": 256}
)

// checkLabels leaves alone whatever else staff keep under that name.
func checkLabels(labels any) *problem {
	declared, _ := labels.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(maxDeclared)) {
		value, set := declared[key]
		list, ok := names(value)
		if set && (!ok || len(list) == 0 && key == "levels" || len(list) > maxDeclared[key]) {
			return &problem{fmt.Sprintf("must be a list of up to %d names", maxDeclared[key]), []string{key}}
		}
		for i, name := range list {
			if !isLabelWord(name) || slices.Contains(list[:i], name) {
				return &problem{"must be a new name of up to 32 lower-case letters, digits, dots, dashes or underscores", []string{key, fmt.Sprint(i)}}
			}
		}
	}
	return nil
}

func checkHolder(holder any) *problem {
	facts, ok := holder.(map[string]any)
	if !ok && holder != nil {
		return &problem{what: `must hold facts such as "roles", "inherits" or "grants"`}
	}
	for _, key := range []string{"roles", "default_roles", "inherits", "excludes"} {
		if _, ok := names(facts[key]); !ok {
			return &problem{"must be a list of role names", []string{key}}
		}
	}
	if clearance, set := facts["clearance"]; set {
		if text, ok := clearance.(string); !ok || !isLabel(text) {
			return &problem{`must be a label in lower case, such as "secret" or "internal:hr,pii"`, []string{"clearance"}}
		}
	}
	grants, ok := facts["grants"].([]any)
	if !ok && facts["grants"] != nil {
		return &problem{"must be a list", []string{"grants"}}
	}
	for i, grant := range grants {
		if err := checkGrant(grant); err != nil {
			return &problem{"is not a grant: " + err.Error(), []string{"grants", fmt.Sprint(i)}}
		}
	}
	return nil
}

var (
	grantKeys    = []string{"rights", "object", "passable", "expires", "hours"}
	errGrantForm = errors.New(`write {rights: [read], object: "stream:NAME"}, with passable, expires or hours if you like`)
)

// checkGrant refuses any other key, since it might be meant to narrow the grant.
func checkGrant(grant any) error {
	fields, _ := grant.(map[string]any)
	rights, _ := names(fields["rights"])
	text, _ := fields["object"].(string)
	unknown := func(key string) bool { return !slices.Contains(grantKeys, key) }
	if len(rights) == 0 || text == "" || slices.ContainsFunc(slices.Collect(maps.Keys(fields)), unknown) {
		return errGrantForm
	}
	object, err := record.ParseObject(text)
	if err != nil {
		return err
	}
	terms, err := settleTerms(fields)
	if err != nil {
		return err
	}
	for _, right := range rights {
		if !slices.Contains(object.Kind.Rights(), record.Right(right)) {
			return fmt.Errorf("the rights on a %s are %v, not %q", object.Kind, object.Kind.Rights(), right)
		}
		if err := terms.CheckFor(record.Right(right)); err != nil {
			return err
		}
	}
	return nil
}

// settleTerms rewrites a grant's times in the one form that the shipped rules read.
func settleTerms(fields map[string]any) (terms catalog.Terms, err error) {
	if value, set := fields["passable"]; set {
		if terms.Passable, set = value.(bool); !set {
			return terms, errors.New("passable must be true or false")
		}
	}
	if value, set := fields["expires"]; set {
		if terms.Expires, err = calendar.Moment(fmt.Sprint(value), nil); err != nil {
			return terms, err
		}
		fields["expires"] = terms.Expires.UTC().Format(time.RFC3339)
	}
	if value, set := fields["hours"]; set {
		text, ok := value.(string)
		if !ok {
			return terms, errors.New(`hours must be text, such as "mon-fri 09:00-17:00 Europe/Berlin"`)
		}
		if terms.Hours, err = calendar.Hours(text, ""); err != nil {
			return terms, err
		}
		var plain any
		encoded, _ := json.Marshal(terms.Hours) // strings cannot fail
		err = json.Unmarshal(encoded, &plain)
		fields["hours"] = plain
	}
	return terms, err
}

func names(value any) (list []string, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		name, isText := item.(string)
		if !isText {
			return nil, false
		}
		list = append(list, name)
	}
	return list, ok || value == nil
}
