package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/node/doctor"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestDoctorExitsWithOneOnlyIfACheckFails(t *testing.T) {
	r := rig.Start(t)
	args := []string{"doctor", "-c", filepath.Join(r.Dir, "weir.yaml")}
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, nil, &stdout, &stderr)
	if status != 0 || !strings.Contains(stdout.String(), "warning  bypass") || !strings.Contains(stdout.String(), "hint: require SASL") {
		t.Errorf("status %d:\n%s%s", status, &stdout, &stderr)
	}

	r.Must(os.WriteFile(filepath.Join(r.Dir, "policy", "broken.rego"), []byte("package"), 0o600))
	stdout.Reset()
	status = run(t.Context(), append(args, "--json"), nil, &stdout, &stderr)
	var findings []doctor.Finding
	r.Must(json.Unmarshal([]byte(stdout.String()), &findings))
	if status != 1 || findings[1].Status != doctor.Failed || stderr.String() != "weir: these checks failed: policy\n" {
		t.Errorf("status %d:\n%s%s", status, &stdout, &stderr)
	}
}
