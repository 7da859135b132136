package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/weirtest"
)

// files reads the project's files whose names end so, by their paths from its root.
func files(t *testing.T, suffix string) map[string]string {
	texts, root := map[string]string{}, os.DirFS(weirtest.Root())
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			var text []byte
			text, err = fs.ReadFile(root, path)
			texts[path] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

var (
	code     = regexp.MustCompile("(?s)```.*?```")
	link     = regexp.MustCompile(`\]\(([^):# ]*)(?:#([^) ]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notAWord = regexp.MustCompile(`[^\w -]`)
	testName = regexp.MustCompile(`\b(?:Test|Fuzz)[A-Z]\w+`)
)

func hasAnchor(page, anchor string) bool {
	for _, h := range heading.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
		if strings.ReplaceAll(notAWord.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkLeadsSomewhereAndTheReadmeToEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for path, page := range pages {
		for _, l := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target := path
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(path), l[1])
			}
			if _, err := os.Stat(filepath.Join(weirtest.Root(), target)); err != nil || l[2] != "" && !hasAnchor(pages[target], l[2]) {
				t.Errorf("%s links to %s#%s, which is not there", path, target, l[2])
			}
		}
		if filepath.Dir(path) == "docs" && !strings.Contains(pages["README.md"], "]("+path) {
			t.Errorf("the README does not lead to %s", path)
		}
	}
}

func TestEveryLimitAndAdversaryNamesATestThatExists(t *testing.T) {
	tests := map[string]bool{}
	for _, source := range files(t, "_test.go") {
		for _, declared := range regexp.MustCompile(`(?m)^func (\w+)\(`).FindAllStringSubmatch(source, -1) {
			tests[declared[1]] = true
		}
	}
	pages := files(t, ".md")
	for _, name := range testName.FindAllString(pages["docs/limits.md"]+pages["docs/security.md"], -1) {
		if !tests[name] {
			t.Errorf("there is no %s", name)
		}
	}
	for row := range strings.Lines(pages["docs/limits.md"]) {
		if strings.HasPrefix(row, "| ") && !strings.HasPrefix(row, "| What |") && !testName.MatchString(row) && !strings.Contains(row, "<!-- SignerTest.java") {
			t.Errorf("this limit names no test: %s", row)
		}
	}
}
