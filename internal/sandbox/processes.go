package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// firstInNamespace matches the status of a process that is PID 1 two levels down: in a container, in a sandbox.
var firstInNamespace = regexp.MustCompile(`(?m)^NSpid:(\t\d+){2,}\t1$`)

// ProcessesOf returns the IDs that the containers of a pod have on the host, by the pod's host name. Without isolation it finds none.
func ProcessesOf(hostname string) (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, dir := range dirs {
		// Most processes are others', or have gone by now.
		if status, _ := os.ReadFile(dir + "/status"); !firstInNamespace.Match(status) {
			continue
		}
		if name, _ := os.ReadFile(dir + "/root/etc/hostname"); strings.TrimSpace(string(name)) == hostname {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			pids = append(pids, pid)
		}
	}
	return pids
}
