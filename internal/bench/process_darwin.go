package bench

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// childAttributes keep Ctrl-C from a child, which is stopped in its turn.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// processCPU is the user and system time of a process, to a hundredth of a second.
func processCPU(pid int) (time.Duration, error) {
	var minutes, seconds float64
	err := scanPS(pid, "time", "%f:%f", &minutes, &seconds)
	return time.Duration((60*minutes + seconds) * float64(time.Second)), err
}

func resetPeakMemory(int) {}

// peakMemory is what is resident now, since ps knows no peak.
func peakMemory(pid int) (bytes int64, err error) {
	err = scanPS(pid, "rss", "%d", &bytes)
	return bytes << 10, err
}

func scanPS(pid int, field, format string, into ...any) error {
	out, err := exec.Command("/bin/ps", "-o", field+"=", "-p", strconv.Itoa(pid)).Output()
	if err == nil {
		_, err = fmt.Sscanf(string(out), format, into...)
	}
	return err
}

func cpuModel() string {
	model, _ := unix.Sysctl("machdep.cpu.brand_string") // then it is empty
	return model
}
