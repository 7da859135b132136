package policies

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

const (
	openToA = "package weir\npermit if input.principal.name == \"a\"\n"
	openToB = "package weir\npermit if input.principal.name == \"b\"\n"
)

// after lets time pass in the test's bubble, and checks who may read then.
func (s *site) after(d time.Duration, reader string) {
	s.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s.expect(reader == "a", user("a"), record.Read, quotes)
	s.expect(reader == "b", user("b"), record.Read, quotes)
}

func TestEditTakesEffectAndBrokenEditDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.write("a.rego", openToA)
		go s.load().Watch(t.Context())
		s.after(time.Second, "a")

		s.write("a.rego", openToB)
		s.write(".#a.rego", "an editor's lock")
		s.after(time.Second, "b")
		s.expectEvent(record.Changed, "reloaded")

		s.write("a.rego", openToA+"deny contains {")
		s.after(5*time.Second, "b")
		s.expectEvent(record.Fault, "a.rego:3")

		s.must(os.Remove(filepath.Join(s.dir, "a.rego")))
		s.after(5*time.Second, "b")
		s.expectEvent(record.Fault, "holds no rule")

		s.must(os.RemoveAll(s.dir))
		s.after(5*time.Second, "b")
		s.expectEvent(record.Fault, s.dir)

		s.write("a.rego", openToA)
		s.after(time.Second, "a")
		s.expectEvent(record.Changed, "reloaded")
	})
}

func TestSaveInProgressIsNotLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.write("a.rego", openToA)
		go s.load().Watch(t.Context())
		s.after(pollEvery/2, "a")

		s.must(os.Rename(filepath.Join(s.dir, "a.rego"), filepath.Join(s.dir, "a.rego~")))
		s.after(pollEvery, "a")
		s.write("a.rego", "package weir\npermit if input.principal.name") // valid, and open to all
		s.after(pollEvery, "a")
		s.write("a.rego", openToB)
		s.after(time.Second, "b")
		s.expectEvent(record.Changed, "reloaded")
	})
}

func TestConfigMapSwapIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		publish := func(version, rules string) {
			s.write(version+"/a.rego", rules)
			old := time.Now().Add(-time.Hour) // both versions have one size and one time
			s.must(os.Chtimes(filepath.Join(s.dir, version, "a.rego"), old, old.Truncate(time.Hour)))
			s.must(os.Symlink(version, filepath.Join(s.dir, "..data_tmp")))
			s.must(os.Rename(filepath.Join(s.dir, "..data_tmp"), filepath.Join(s.dir, "..data")))
		}
		publish("..1", openToA)
		s.must(os.Symlink("..data/a.rego", filepath.Join(s.dir, "a.rego")))
		go s.load().Watch(t.Context())
		s.after(time.Second, "a")

		publish("..2", openToB)
		s.after(time.Second, "b")
		s.expectEvent(record.Changed, "reloaded")
	})
}
