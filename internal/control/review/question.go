package review

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

// Asked reads the right and the object of a question.
func Asked(q api.Question) (record.Right, record.Object, error) {
	object, err := record.ParseObject(q.Object)
	switch {
	case err != nil:
		return "", object, fmt.Errorf("%.400w", err)
	case q.Right == "write":
		return "", object, errors.New("write stands for three rights\nhint: ask about insert, update or delete")
	}
	// Only the right is checked, since a reserved name has an answer too.
	some := object.Kind.Named(record.TheCluster.Name)
	return record.Right(q.Right), object, catalog.CheckRight(record.Right(q.Right), some)
}

// session is the one that a question describes.
func session(q api.Question) (*record.Principal, error) {
	id := record.Identity{Name: q.User, Login: record.Login(q.Login), Activate: q.Roles, ClaimedRoles: q.ClaimedRoles, Attributes: q.Attributes}
	switch id.Login {
	case "":
		id.Login = record.ByPassword
	case record.ByPassword, record.ByCertificate, record.ByToken, record.ByBrokerPassword, record.ByBrokerRelay:
	default:
		return nil, fmt.Errorf("%.40q is not a way to log in\nhint: choose from password, certificate, token, broker-password and broker-relay", q.Login)
	}
	return record.NewPrincipal(id), catalog.CheckName(record.User.Named(q.User))
}

// caveats are what an answer leaves out, or suggests was mistyped.
func caveats(state *catalog.State, user string, right record.Right, object record.Object) (notes []string) {
	if !state.Has(object) && !catalog.IsPattern(object.Name) && right != record.Create && right != record.Attach {
		notes = append(notes, fmt.Sprintf("the catalog has no %s %q", object.Kind, object.Name))
	}
	if stream := state.Streams[object.Name]; stream != nil && object.Kind == record.Stream && stream.Waives(right) {
		notes = append(notes, "the stream is only observed, so the gateway lets through those whom policy denies")
	}
	switch known := state.Users[user]; {
	case user == "":
	case known == nil:
		notes = append(notes, fmt.Sprintf("the catalog has no user %q", user))
	case known.Suspended:
		notes = append(notes, fmt.Sprintf("%q is suspended, and cannot log in", user))
	}
	return notes
}

// Explain answers a question about one user. The engine must answer from state.
func Explain(e *policies.Engine, state *catalog.State, q api.Question) (api.Explanation, error) {
	right, object, err := Asked(q)
	if err != nil {
		return api.Explanation{}, err
	}
	p, err := session(q)
	if err != nil {
		return api.Explanation{}, err
	}
	why, err := explain(e, state, p, right, object)
	if _, refused := e.Roles(p); err == nil && refused != nil {
		why.Allowed, why.Sight = false, nil
		why.Reason, _, _ = strings.Cut("the login is refused: "+refused.Error(), "\n")
	}
	notes := caveats(state, q.User, right, object)
	if stream := state.Streams[object.Name]; stream != nil && why.Sight != nil && right != record.Read {
		if d, _ := e.WritesAt(p, stream.Name, stream.Label); !d.Allowed {
			notes = append(notes, fmt.Sprintf("without declassify, the session writes only records labelled %s or higher", why.Clearance))
		}
	}
	return api.Explanation{Explanation: why, Warnings: notes}, err
}
