package cookbook

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/weirtest"
)

// A recipe is a section of the page.
type recipe struct {
	title string
	files map[string]string // by the path in their first line
	steps []step
}

// A step is a command, and the lines that follow it on the page.
type step struct{ command, output string }

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName = regexp.MustCompile(`^# (\S+\.(?:rego|yaml))\n`)
)

// readPage fails on anything that it would leave untested.
func readPage(t *testing.T) (recipes []recipe) {
	page, err := os.ReadFile(filepath.Join(weirtest.Root(), "docs", "cookbook.md"))
	if err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(string(page), "\n## ")
	if len(sections) < 3 || fenced.MatchString(sections[0]) {
		t.Fatal("the page needs recipes, and no block before the first")
	}
	for _, section := range sections[1:] {
		r := recipe{files: map[string]string{}}
		r.title, _, _ = strings.Cut(section, "\n")
		for _, block := range fenced.FindAllStringSubmatch(section, -1) {
			switch language, text, name := block[1], block[2], fileName.FindStringSubmatch(block[2]); {
			case language == "console" && strings.HasPrefix(text, "$ "):
				r.steps = append(r.steps, parseSteps(text)...)
			case name != nil:
				r.files[name[1]] = text
			default:
				t.Fatalf("%s: a block is neither commands nor a file with its name:\n%s", r.title, text)
			}
		}
		if len(r.steps) == 0 {
			t.Fatalf("%s: there is nothing to run", r.title)
		}
		recipes = append(recipes, r)
	}
	return recipes
}

func parseSteps(block string) (steps []step) {
	inDocument := false
	for line := range strings.Lines(block) {
		switch command, isCommand := strings.CutPrefix(line, "$ "); {
		case inDocument:
			steps[len(steps)-1].command += line
			inDocument = line != "END\n"
		case isCommand:
			steps, inDocument = append(steps, step{command: command}), strings.HasSuffix(line, "<<END\n")
		default:
			steps[len(steps)-1].output += line
		}
	}
	return steps
}

// fails reports whether the page shows the command's error.
func (s step) fails() bool { return strings.Contains("\n"+s.output, "\nweir: ") }

// shows lets "…" stand for any text within a line, and for any lines if it has one to itself.
func (s step) shows(output string) bool {
	pattern := strings.ReplaceAll("\n"+regexp.QuoteMeta(s.output), "\n…\n", "\n(?:.*\n)*")
	return regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, "…", ".*") + `\z`).MatchString("\n" + output)
}
