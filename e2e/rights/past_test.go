package rights

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestThePastIsExplainedByTheBundleAndTheCatalogOfItsTime(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Policy: "package weir\nmasks contains {\"field\": \"trader\", \"kind\": \"redact\"}\n"})
	topic := r.Stream("quotes", api.Settings{})
	r.Nobody("ann")
	ungranted := time.Now()
	r.Grant("user:ann", "read stream:"+topic)
	granted := time.Now()

	ask := func(at time.Time) api.Explanation {
		q := api.Question{Right: "read", Object: "stream:" + topic, At: at}
		holders, err := r.Admin.Control().WhoCan(r.Context(), q)
		r.Must(err)
		q.User = "ann"
		why, err := r.Admin.Control().Explain(r.Context(), q)
		r.Must(err)
		listed := slices.ContainsFunc(holders.Holders.Holders, func(h access.Holder) bool { return h.Who == "user:ann" })
		if !at.IsZero() && listed != why.Allowed {
			t.Errorf("who-can says %v, and explain %v", listed, why.Allowed)
		}
		return why
	}
	r.WritePolicy("package weir\ndeny contains \"embargo\" if input.action == \"read\"\n")
	weirtest.Eventually(t, "the new bundle", func() bool { return ask(time.Time{}).Reason == "embargo" })
	embargoed := time.Now()
	r.Revoke("user:ann", "read stream:"+topic)

	if why := ask(ungranted); why.Allowed || len(why.Grants) > 0 {
		t.Errorf("before the grant: %+v", why)
	}
	if why := ask(granted); !why.Allowed || !strings.Contains(strings.Join(why.Sight.Masks, ""), "trader") {
		t.Errorf("after the grant: %+v", why)
	}
	if why := ask(embargoed); why.Reason != "embargo" || len(why.Grants) != 1 {
		t.Errorf("under the second bundle: %+v", why)
	}
	_, err := r.Admin.Control().Explain(r.Context(), api.Question{Right: "read", Object: "stream:" + topic, At: granted.AddDate(-1, 0, 0)})
	if err == nil {
		t.Error("there is an answer for a time before the installation")
	}
}

func TestRestartAndShutdownEachTakeTheirOwnRight(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Process: true})
	restarter := r.Nobody("restarter").Granted("restart cluster")
	if _, err := restarter.Control().Shutdown(r.Context()); err == nil || !strings.Contains(err.Error(), "denied shutdown") {
		t.Fatalf("got %v", err)
	}
	_, err := restarter.Control().Restart(r.Context())
	r.Must(err)
	var serving []string
	weirtest.Eventually(t, "a second start", func() bool {
		serving = regexp.MustCompile(`https://127.0.0.1:\d+`).FindAllString(r.Log(), -1)
		return len(serving) == 2
	})
	r.Control = serving[1] // its port was chosen freely
	_, err = r.Admin.At(r.Replica).Control().Shutdown(r.Context())
	r.Must(err)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(r.PID(), &status, 0, nil); err != nil || status.ExitStatus() != 0 {
		t.Errorf("the replica ended with %v, %v", status, err)
	}
}
