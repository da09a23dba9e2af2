package proc

import (
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// FreeMemory is how many bytes new processes can take without swapping, within this container's limit if there is one.
// It is 0 where that is not known.
func FreeMemory() uint64 {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err := system.Meminfo()
	if err != nil || info.MemAvailableBytes == nil {
		return 0
	}
	return min(*info.MemAvailableBytes, limitIn("/sys/fs/cgroup/memory.max"), limitIn("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
}

// limitIn reads a control group's limit. A file that is missing, or that says "max", sets none.
func limitIn(file string) uint64 {
	text, _ := os.ReadFile(file)
	limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return math.MaxUint64
	}
	return limit
}
