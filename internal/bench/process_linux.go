package bench

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// childAttributes keep Ctrl-C from a child, which is stopped in its turn, and end it if this process is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// processCPU is the user and system time of all of a process's threads.
func processCPU(pid int) (time.Duration, error) {
	const scheduled = 2 // the clock that clock_getcpuclockid(3) returns
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &t)
	return time.Duration(t.Nano()), err
}

// resetPeakMemory makes the peak what is resident now.
func resetPeakMemory(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0) // else it is the peak of the process's life
}

func peakMemory(pid int) (bytes int64, err error) {
	_, err = fmt.Sscanf(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), "%d kB", &bytes)
	return bytes << 10, err
}

func cpuModel() string { return procField("/proc/cpuinfo", "model name") }

func procField(path, name string) string {
	text, _ := os.ReadFile(path) // then the field is empty
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
