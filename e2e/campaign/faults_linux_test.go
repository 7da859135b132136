package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/control/api"
)

// A blow strikes some part of a site, and says which, and how to undo it.
type blow func(*site, *rand.Rand) (what string, undo func())

var blows = []blow{
	func(s *site, _ *rand.Rand) (string, func()) {
		s.hosts[1].Kill()
		return "kill: replica 2", func() { s.Must(s.hosts[1].Start()) }
	},
	func(s *site, _ *rand.Rand) (string, func()) {
		s.hosts[1].Stop()
		return "stop: replica 2", func() { s.Must(s.hosts[1].Start()) }
	},
	func(s *site, random *rand.Rand) (string, func()) {
		n := 1 + random.IntN(brokers)
		s.kafka.Kill(n)
		return fmt.Sprint("kill: broker ", n), func() { s.kafka.Restart(n); s.awaitCopies() }
	},
	func(s *site, _ *rand.Rand) (string, func()) {
		s.vault.Stop()
		return "kill: Vault", s.vault.Start
	},
	func(s *site, random *rand.Rand) (string, func()) {
		i := random.IntN(2)
		return fmt.Sprint("pause: replica ", i+1), s.pause(s.hosts[i].PID())
	},
	func(s *site, random *rand.Rand) (string, func()) {
		if n := random.IntN(brokers + 1); n > 0 {
			resume := s.pause(s.kafka.PID(n))
			return fmt.Sprint("pause: broker ", n), func() { resume(); s.awaitCopies() }
		}
		return "pause: Vault", s.pause(s.vault.PID())
	},
	func(s *site, random *rand.Rand) (string, func()) {
		i := random.IntN(2)
		s.hosts[i].network.Cut()
		return fmt.Sprint("partition: replica ", i+1), s.hosts[i].network.Mend
	},
	func(s *site, random *rand.Rand) (string, func()) {
		i, delay := random.IntN(2), time.Duration(50+random.IntN(950))*time.Millisecond
		s.hosts[i].network.Slow(delay)
		return fmt.Sprintf("slow link: replica %d, by %v", i+1, delay), func() { s.hosts[i].network.Slow(0) }
	},
	func(s *site, random *rand.Rand) (string, func()) {
		jumps := []time.Duration{-50 * time.Minute, -5 * time.Minute, -30 * time.Second, 30 * time.Second, 10 * time.Minute, 2 * time.Hour, 40 * 24 * time.Hour}
		i, jump := random.IntN(2), jumps[random.IntN(len(jumps))]
		set := func(by time.Duration) {
			s.Must(os.WriteFile(s.hosts[i].skew, []byte(strconv.Itoa(int(by.Seconds()))), 0o600))
		}
		set(jump)
		return fmt.Sprintf("clock jump: replica %d, by %v", i+1, jump), func() { set(0) }
	},
}

func (s *site) pause(pid int) (resume func()) {
	s.Must(syscall.Kill(pid, syscall.SIGSTOP))
	return func() { s.Must(syscall.Kill(pid, syscall.SIGCONT)) }
}

// awaitCopies keeps the next blow from taking a partition's second copy too.
func (s *site) awaitCopies() {
	direct := s.Direct()
	defer direct.Close()
	s.await("every partition to have all its copies", func(ctx context.Context) bool {
		topics, err := kadm.NewClient(direct).ListTopicsWithInternal(ctx)
		short := err != nil
		topics.EachPartition(func(p kadm.PartitionDetail) { short = short || len(p.ISR) < len(p.Replicas) })
		return !short
	})
}

// strike deals one blow after another, every kind once in each round. After each, every writer must get through again.
func (s *site) strike(random *rand.Rand, until time.Duration, writers []*writer) {
	for round := 0; round == 0 || s.now() < until; round++ {
		for _, kind := range random.Perm(len(blows)) {
			lasts := min(time.Duration(1+random.IntN(14))*time.Second, until/15)
			s.blows.Add(1)
			what, undo := blows[kind](s, random)
			if round == 0 && strings.HasPrefix(what, "partition") { // so that even a short campaign loses a lease
				lasts = lease + 3*time.Second
			}
			s.add(event{Fault: fmt.Sprintf("%s, for %v", what, lasts)})
			time.Sleep(lasts)
			undo()
			for _, w := range writers {
				before := w.batches.Load()
				s.await("writes to "+w.stream+" after "+what, func(context.Context) bool { return w.batches.Load() > before+2 })
			}
			if s.blows.Add(1); round > 0 && s.now() >= until {
				return
			}
			time.Sleep(min(3*time.Second, until/60))
		}
	}
}

// A rule is what the limited reader may see, besides the first region.
type rule struct {
	region string
	secret bool
}

var firstRule = rule{region: regions[1]}

func (r rule) rights() []right {
	rights := []right{{limitedReader, r.region}}
	if r.secret {
		rights = append(rights, right{limitedReader, secretField})
	}
	return rights
}

func policyFor(r rule) string {
	return fmt.Sprintf(`package weir

restricted if input.principal.name == %[1]q

visible if input.record.value.region in {%[2]q, %[3]q}

masks contains {"field": "secret", "kind": "redact"} if {
	input.principal.name == %[1]q
	not %[4]t
}
`, limitedReader, regions[0], r.region, r.secret)
}

// A steward changes keys, rights and rules, whatever else is going on.
type steward struct {
	*site
	random  *rand.Rand
	admins  [2]*api.Client
	rule    rule
	granted bool
}

func (s *steward) run(ctx context.Context, stop <-chan struct{}) {
	for {
		for _, kind := range s.random.Perm(4) {
			select {
			case <-stop:
				s.setGuest(ctx, true)
				return
			case <-time.After(time.Duration(2000+s.random.IntN(4000)) * time.Millisecond):
			}
			switch kind {
			case 0:
				s.setGuest(ctx, !s.granted)
			case 1:
				s.setRule(ctx)
			default:
				s.rotate(ctx)
			}
		}
	}
}

// insist makes a call at one replica after the other until it succeeds.
func (s *steward) insist(ctx context.Context, at int, call func(context.Context, *api.Client) error) {
	for ; ctx.Err() == nil; at++ {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := call(attempt, s.admins[at%2])
		if cancel(); err == nil {
			return
		}
		s.add(event{Trouble: fmt.Sprint("administering: ", err)})
		time.Sleep(time.Second)
	}
}

func (s *steward) rotate(ctx context.Context) {
	what := []string{"data keys", "data keys", "signing key", "wrapping key"}[s.random.IntN(4)]
	s.add(event{Fault: "rotation: " + what})
	s.insist(ctx, s.random.IntN(2), func(ctx context.Context, admin *api.Client) (err error) {
		switch what {
		case "data keys":
			_, err = admin.RotateKeys(ctx, api.RotateKeys{All: true})
		case "signing key":
			_, err = admin.RotateSigningKey(ctx)
		default:
			_, err = admin.RewrapKeys(ctx)
		}
		return err
	})
}

func everything(reader string) (rights []right) {
	for _, to := range append([]string{secretField}, regions...) {
		rights = append(rights, right{reader, to})
	}
	return rights
}

func (s *site) allow(rights ...right) {
	for _, r := range rights {
		s.add(event{Allow: &r})
	}
}

func (s *site) forbid(at time.Duration, rights ...right) {
	for _, r := range rights {
		s.add(event{At: at, Forbid: &r})
	}
}

// setGuest gives a revocation a second. During a blow it has the length of a lease: a replica that cannot learn of it serves no longer than that.
func (s *steward) setGuest(ctx context.Context, granted bool) {
	rights := api.Rights{Rights: []string{"read"}, Object: "stream:*", Holder: "user:" + guestReader}
	s.add(event{Fault: fmt.Sprint("grant: the guest's is ", granted)})
	if s.granted = granted; granted {
		s.allow(everything(guestReader)...)
	}
	blows := s.blows.Load()
	s.insist(ctx, s.random.IntN(2), func(ctx context.Context, admin *api.Client) (err error) {
		if granted {
			_, err = admin.Grant(ctx, rights)
		} else if _, err = admin.Revoke(ctx, rights); err != nil && strings.Contains(err.Error(), "no such grant") {
			return nil // an earlier attempt got through
		}
		return err
	})
	if !granted {
		revoked, grace := s.now(), time.Second
		if time.Sleep(grace); blows%2 == 1 || s.blows.Load() != blows {
			grace = lease
		}
		s.forbid(revoked+grace, everything(guestReader)...)
	}
}

// setRule takes the old rule to have ended once each replica says that it has the new one.
func (s *steward) setRule(ctx context.Context) {
	old := s.rule
	for s.rule.region == old.region {
		s.rule = rule{regions[1+s.random.IntN(2)], !old.secret && s.random.IntN(2) == 0} // never the last region
	}
	s.add(event{Fault: fmt.Sprintf("policy: %+v", s.rule)})
	s.allow(s.rule.rights()...)
	s.WritePolicy(policyFor(s.rule))
	for _, admin := range s.admins {
		s.insist(ctx, 0, func(ctx context.Context, _ *api.Client) error {
			for {
				sources, err := admin.BundleSources(ctx)
				if err != nil || sources.Files["test.rego"] == policyFor(s.rule) {
					return err
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	s.forbid(s.now(), old.rights()...)
}
