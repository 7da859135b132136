package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/weirproxy/weir/policies"
)

func TestAGrantsTermsAreReadAsTypedAndShownAsUnderstood(t *testing.T) {
	c := newConsole(t)
	c.expect("user create ann --write-profile ann.yaml", 0, "")
	c.expect("user create bob", 0, "")
	c.expect("grant use group:g --to user:ann --passable --expires 31.01.2130 --hours weekdays,9am-5pm --zone Europe/Berlin", 0,
		`^granted use on group:g to user:ann, passable, during mon,tue,wed,thu,fri 09:00-17:00 Europe/Berlin, until 2130-01-30T23:00:00Z\n$`)
	c.expect("grant use group:g --to user:ann --expires 01/02/2130", 2, "1 February or 2 January")
	c.expect("grant use group:g --to user:ann --expires=", 2, "cannot read")
	c.expect("grant use group:g --to user:ann --hours 09:00-17:00", 2, "no time zone")
	c.expect("grant use group:g --to user:ann --passable", 0, "warning: this replaces")

	c.expect("grant use group:g --to user:bob --profile ann.yaml", 0, "passed on by ann")
	c.expect("policy explain --user bob use group:g", 0, `^allowed: bob may use group:g\n.*passed on by ann\n +from use on group:g to user:ann, granted by admin, passable\nrule +shipped://oxrbac/grants.rego:\d+ allows`)
	c.expect("policy who-can use group:g", 0, `\nuser:ann .*\nuser:bob `)
	c.expect("policy explain --user bob use group:g --profile ann.yaml", 1, "denied audit")
	c.expect("policy explain --user bob fly group:g", 2, "choose from")
	c.expect("revoke use group:g --from user:ann", 0, "warning: also revoked.*to user:bob")
	c.expect("policy explain --user bob use group:g", 0, `^denied: bob may not use group:g\nreason +no grant`)
}

func TestThePolicyToolsWorkOnFilesAloneAndADiffCanFail(t *testing.T) {
	c := &console{t: t}
	t.Chdir(t.TempDir())
	c.check(policies.WriteStarter("policy"))
	c.check(os.WriteFile("state.yaml", []byte(`version: 1
users: [{name: admin, roles: [admin]}, {name: ann}]
streams: [{name: quotes, owner: admin}]
grants: [{rights: [read], object: "stream:quotes", holder: "user:ann"}]
`), 0o600))
	c.check(os.Mkdir("strict", 0o700))
	c.check(os.WriteFile("strict/a.rego", []byte("package weir\nrestricted if input.principal.name == \"ann\"\nvisible if input.record.value.price < 5\n"), 0o600))

	c.expect("policy explain --user ann read stream:quotes --bundle strict --state state.yaml", 0, `^allowed.*strict/a.rego:3 filters.*rows +input.record.value.price < 5\n`)
	c.expect("policy who-can read stream:quotes --bundle strict --state state.yaml", 0, `user:admin +ownership.*user:ann .*price < 5`)
	c.expect("policy diff policy strict --state state.yaml --fail-on-wider", 0, `\nnarrower +user:ann +stream:quotes +read rows +all -> input.record.value.price < 5\n$`)
	c.expect("policy diff strict policy --state state.yaml", 0, `\nwider +user:ann`)
	c.expect("policy diff strict policy --state state.yaml --fail-on-wider --json", 1, `"widens":true.*access is wider`)
	state, err := os.ReadFile("state.yaml")
	c.check(err)
	c.check(os.WriteFile("more.yaml", bytes.Replace(state, []byte("[read]"), []byte("[read, purge]"), 1), 0o600))
	c.expect("policy diff policy policy --state-before state.yaml --state more.yaml --fail-on-wider", 1, `\nwider +user:ann +stream:quotes +purge +denied -> allowed\n.*in 1 of`)
	c.expect("policy diff policy policy --state-before more.yaml --state state.yaml --fail-on-wider", 0, `\nnarrower +user:ann`)
	c.expect("policy diff policy policy --state-before state.yaml", 2, "compared with --state")
	c.expect("policy diff strict strict --fail-on-wider", 0, "nobody gains.*warning: without --state")
}
