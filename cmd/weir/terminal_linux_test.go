package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// atTerminal runs a command whose standard input is a terminal, at which an answer has been typed.
func (c *console) atTerminal(command, typed string) (status int, said string) {
	c.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	c.check(err)
	defer keyboard.Close()
	c.check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	c.check(err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	c.check(err)
	defer terminal.Close()
	_, err = keyboard.WriteString(typed + "\n")
	c.check(err)
	var out strings.Builder
	status = run(c.t.Context(), strings.Fields(command), terminal, &out, &out)
	return status, out.String()
}

func TestDroppingAStreamAtATerminalTakesAYes(t *testing.T) {
	c := newConsole(t)
	for i, tried := range []struct {
		flag, typed string
		dropped     bool
	}{{"", "", false}, {"", "no", false}, {"", " Y ", true}, {"--yes", "no", true}} {
		name := fmt.Sprint("ticks", i)
		c.expect("stream create "+name, 0, "")
		status, said := c.atTerminal("stream drop "+name+" "+tried.flag, tried.typed)
		if (status == 0) != tried.dropped || strings.Contains(said, "for good? [y/N]") != (tried.flag == "") {
			t.Errorf("%+v: status %d, and %q", tried, status, said)
		}
		c.expect("stream show "+name, map[bool]int{true: 1}[tried.dropped], "")
	}
}
