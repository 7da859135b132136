package control

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

func TestTheBrokersWordDoesNotReplaceAProtectedStream(t *testing.T) {
	r := start(t)
	r.stream("quotes", api.Settings{Signatures: api.Required})
	before := r.state().Streams["quotes"]
	check(r.cluster.DeleteTopic(t.Context(), "quotes"))
	err := r.Created(t.Context(), loggedInAs("admin"), "quotes", r.rawTopic("quotes", 1).ID, false)
	refused(t, err, http.StatusConflict, "attach --replace")
	equal(t, r.state().Streams["quotes"], before)
}

func TestALateDeletionLeavesTheNextStreamOfThatName(t *testing.T) {
	r := start(t)
	r.stream("quotes", api.Settings{})
	first := r.state().Streams["quotes"]
	must(r.admin.DropStream(t.Context(), "quotes"))
	second := r.stream("quotes", api.Settings{})
	_ = r.Deleted(t.Context(), loggedInAs("admin"), first)
	equal(t, must(r.admin.Stream(t.Context(), "quotes")).ID, second.ID)
}

func TestARevokedLoginCannotUndoItsRevocation(t *testing.T) {
	r := start(t)
	r.user("bob")
	thief := must(r.config.Logins.Password(t.Context(), login.Peer{TLS: new(tls.ConnectionState)}, "bob", password))
	must(r.admin.SetPassword(t.Context(), "bob", api.SetPassword{Password: "reset by the admin"}))
	waiting := &caller{Service: r.Service, who: thief.Principal, valid: thief.Valid}
	refused(t, errOf(waiting.setPassword(t.Context(), "bob", api.SetPassword{Password: "the thief's own again"})), http.StatusUnauthorized, "")
}

func TestAnAdminWhoIsDeniedAStreamCannotBecomeItsOwner(t *testing.T) {
	r := start(t, "hr.rego", `package weir
deny contains "hr is its owner's" if {
	input.object == {"type": "stream", "name": "hr"}
	input.principal.name == "admin"
}`)
	owner := r.user("owner", "create stream:h*")
	r.user("other")
	must(owner.CreateStream(t.Context(), api.CreateStream{Name: "hr"}))
	refused(t, errOf(r.admin.SetPassword(t.Context(), "owner", api.SetPassword{Password: "taken over by admin"})), http.StatusForbidden, "gains rights")
	must(r.admin.SetPassword(t.Context(), "other", api.SetPassword{Password: "an ordinary reset"}))
}

func TestAnOwnerCannotGrantWhatReachesTheNextTopic(t *testing.T) {
	r := start(t)
	owner := r.user("owner")
	r.stream("quotes", api.Settings{Owner: "owner"})
	for _, right := range []record.Right{record.Attach, record.Create} {
		refused(t, errOf(owner.Grant(t.Context(), rights(string(right)+" stream:quotes user:owner"))), http.StatusForbidden, string(right))
	}
}

func TestAUserWithNoRightCannotFillTheCatalog(t *testing.T) {
	r := start(t)
	outsider := r.user("outsider")
	for range ownChangesBurst {
		must(outsider.SetPassword(t.Context(), "outsider", api.SetPassword{Password: password}))
	}
	refused(t, errOf(outsider.SetPassword(t.Context(), "outsider", api.SetPassword{Password: password})), http.StatusTooManyRequests, "wait an hour")
}
