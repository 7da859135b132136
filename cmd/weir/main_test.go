package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata"})
}

func TestMisuseExitsWithTwoAndFailureWithOne(t *testing.T) {
	t.Setenv("WEIR_PROFILE", "")
	for line, want := range map[string]struct {
		status int
		says   string
	}{
		"--help":                              {0, ""},
		"version":                             {0, ""},
		"produce t absent.csv --dry-run":      {1, "weir: cannot read absent.csv: no such file"},
		"consume t --profile absent.yaml":     {1, "weir: cannot read absent.yaml: no such file"},
		"":                                    {2, "needs one of the commands above"},
		"prodcue t --key k":                   {2, "weir: \"weir\" has no command \"prodcue\"\nhint: did you mean \"produce\"?"},
		"stream frobnicate":                   {2, `"weir stream" has no command "frobnicate"`},
		"help frobnicate":                     {2, `has no command "frobnicate"`},
		"version extra":                       {2, "hint: the form is"},
		"produce":                             {2, `hint: the form is "weir produce TOPIC [FILE] [flags]"`},
		"serve -c absent.yaml":                {1, "weir: cannot read absent.yaml: no such file or directory\nhint: name the gateway's config"},
		"simulate --model default absent.csv": {1, "weir: cannot read absent.csv: no such file"},
		"stream delete t":                     {2, `did you mean "drop"?`},
		"emergency x --reason r":              {2, "with 1 argument"},
		"grant lst":                           {2, `did you mean "list"?`},
		"stream show a b":                     {2, `weir: cannot run "weir stream show" with 2 arguments`},
		"keys rotate":                         {2, `weir: cannot run "weir keys rotate": name some streams`},
		"grant read stream:t":                 {2, `weir: cannot run "weir grant" without --to`},
		"model create m":                      {2, "without --on and --value\nhint: "},
		"user revoke-key u":                   {2, "without --key or --all\nhint: "},
		"user revoke-key u --all --key k":     {2, "with --all and --key together"},
		"sign --tls-key k":                    {2, "with only one of --tls-cert and --tls-key"},
		"produce t --frobnicate":              {2, "unknown flag: --frobnicate\nhint: see \"weir produce --help\""},
		"produce t":                           {2, "hint: pass --profile FILE or set WEIR_PROFILE"},
		"produce t --op upsert":               {2, "--op is insert, update or delete"},
		"produce t --header Weir-Source=me":   {2, "is reserved"},
		"produce t --format lines --key k":    {2, "--key names a field"},
		"produce t --encoding klingon":        {2, "is not known"},
		"consume t --offset 3":                {2, "--offset needs --partition"},
		"consume t --partition 0 --group g":   {2, "a group assigns the partitions"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), strings.Fields(line), strings.NewReader(""), &stdout, &stderr)
		if status != want.status || !strings.Contains(stderr.String(), want.says) || status != 0 && stdout.Len() > 0 {
			t.Errorf("weir %s: status %d, stdout %q, stderr %q; want %+v", line, status, &stdout, &stderr, want)
		}
	}
}

func TestEveryCommandIsUnderAHeadingOfTheHelp(t *testing.T) {
	for _, cmd := range rootCommand(&app{}).Commands() {
		if cmd.GroupID == "" && cmd.Name() != "completion" && cmd.Name() != "version" {
			t.Errorf("%q is in none of the groups", cmd.Name())
		}
	}
}

func TestAClosedStdoutEndsQuietly(t *testing.T) {
	reader, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	reader.Close()
	var stderr strings.Builder
	if status := run(t.Context(), []string{"produce", "t", "--dry-run"}, strings.NewReader("{}\n"), stdout, &stderr); status != 0 || stderr.Len() > 0 {
		t.Errorf("status %d, stderr %q", status, &stderr)
	}
}
