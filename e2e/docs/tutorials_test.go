package docs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

var block = regexp.MustCompile("(?s)\n```(sh|text)\n(.*?)```")

const nextBlock = "--- the next block"

// Each block of text must be part of what the commands before it print. The tutorials use fixed ports, so this is not for every run.
func TestEachTutorialDoesWhatItSays(t *testing.T) {
	weirtest.Slow(t)
	for _, program := range []string{"bash", "kcat", "curl", "openssl"} {
		weirtest.Need(t, program)
	}
	bin := t.TempDir()
	if err := os.Symlink(rig.Binary(t), filepath.Join(bin, "weir")); err != nil {
		t.Fatal(err)
	}
	for _, who := range []string{"platform", "source", "security"} {
		t.Run(who, func(t *testing.T) {
			page := files(t, "tutorial-"+who+".md")["docs/tutorial-"+who+".md"]
			if who == "platform" {
				page = strings.ReplaceAll(page, "localhost:9092", weirtest.StartKafka(t, weirtest.KafkaOptions{Set: map[string]string{"auto.create.topics.enable": "true", "num.partitions": "1"}}).Addrs[0])
			}
			script, wanted := "set -e\n", []string{""}
			for _, b := range block.FindAllStringSubmatch(page, -1) {
				if b[1] == "sh" {
					script, wanted = script+"echo "+nextBlock+"\n"+b[2], append(wanted, "")
				} else {
					wanted[len(wanted)-1] = strings.TrimSpace(b[2])
				}
			}
			printed := strings.Split(follow(t, bin, script), nextBlock)
			for i, want := range wanted {
				weirtest.Says(t, printed[i], want)
			}
		})
	}
}

func follow(t *testing.T, bin, script string) string {
	dir := t.TempDir()
	out, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = dir, out, out, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	err = shell.Run()
	if shell.Process != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // what it left running, if anything
	}
	printed, _ := os.ReadFile(out.Name())
	if t.Log(string(printed)); err != nil {
		t.Fatal(err)
	}
	return string(printed)
}
