package yamlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirproxy/weir/internal/record"
)

type Common struct {
	Name string `yaml:"name"`
}

type settings struct {
	Common   `yaml:",inline"`
	Password record.Secret `yaml:"password"`
	Wait     time.Duration `yaml:"wait"`
	Trust    netip.Prefix  `yaml:"trust"`
	Listen   *struct {
		Port uint16 `yaml:"port"`
		TLS  bool   `yaml:"tls"`
	} `yaml:"listen"`
	Users  []Common          `yaml:"users"`
	Labels map[string]string `yaml:"labels"`
}

func TestFilesAreReadAsAnyEditorSavesThem(t *testing.T) {
	const clean = "# settings\nname: Zoë\npassword: 007\nlisten:\n  port: 9092\nusers:\n  - &first {name: a}\n  - <<: *first\n"
	marked, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	unmarked, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		marked, unmarked, "---\n" + clean + "---\n", strings.ReplaceAll(clean, ": ", ":\t")} {
		path := filepath.Join(t.TempDir(), "weir.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got := settings{Wait: time.Minute}
		if err := Read(path, &got); err != nil || got.Name != "Zoë" || got.Password != "007" || got.Listen.Port != 9092 ||
			got.Wait != time.Minute || !reflect.DeepEqual(got.Users, []Common{{"a"}, {"a"}}) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestAMistakeNamesItsLineAndNeverTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\npasword: hunter2\n":            "line 2: unknown key \"pasword\"\nhint: did you mean \"password\"?",
		"listen:\n  colour: hunter2\n":           "line 2: unknown key \"listen.colour\"\nhint: the keys here are port, tls",
		"users:\n- name: a\n- Name: b\n":         `line 3: unknown key "users[1].Name"`,
		"password hunter2: x\n":                  `line 1: unknown key "password…"`,
		"password: a\n\npassword: hunter2\n":     `line 3: the key "password" is already set on line 1`,
		"labels: {a: x,\n a: hunter2}\n":         `line 2: the key "labels.a" is already set on line 1`,
		"listen:\n  port: hunter2\n":             `line 2: "listen.port" must be a whole number`,
		"listen:\n  port: 70000\n":               `line 2: "listen.port" must be a whole number`,
		"listen:\n  port: 1.5\n":                 `line 2: "listen.port" must be a whole number`,
		"listen:\n  tls: hunter2\n":              `line 2: "listen.tls" must be true or false`,
		"listen: hunter2\n":                      `line 1: "listen" must be a set of`,
		"users: hunter2\n":                       `line 1: "users" must be a list`,
		"wait: 30\n":                             `line 1: "wait" must be a duration`,
		"trust: 10.0.0.1\n":                      `line 1: "trust": netip.ParsePrefix`,
		"password: [hunter2]\n":                  `line 1: "password" must be text`,
		"password: !!int hunter2\n":              `line 1: "password" must be text`,
		"name: a\npassword: *hunter2\n":          "line 2: a value that begins with *",
		"password: !hunter2\n":                   `line 1: "password" begins with ! or &`,
		"password: &hunter2\n":                   `line 1: "password" begins with ! or &`,
		"password:hunter2\n":                     "line 1: the file must be a set of",
		"name: a\npassword: @hunter2\n":          "line 2: this is not valid YAML",
		"listen:\n\tport: 1\n":                   "line 2: it is indented with a tab",
		"name: a\npassword: hunter2\xe9\n":       "line 2: the text is not UTF-8",
		"name: a\n---\npassword: hunter2\n":      "line 2: a second document",
		"listen: &a\n  <<: *a\npassword: hunter": "nests deeper than 64",
	} {
		if got := fmt.Sprint(configuration.decode([]byte(text), new(settings))); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%q gave %q; want %q", text, got, want)
		}
	}
}

func TestAMissingFileCanBeToldApart(t *testing.T) {
	if err := Read(filepath.Join(t.TempDir(), "absent"), new(settings)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func FuzzEveryErrorNamesALine(f *testing.F) {
	f.Add([]byte("name: &a x\nusers: [{name: *a}]\nlisten: {<<: [{port: 1}]}\nwait: 1s\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := configuration.decode(data, new(settings)); err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Fatal(err)
		}
	})
}
