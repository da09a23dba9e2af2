package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestControllersOf(t *testing.T) {
	for controllers, want := range map[string]string{
		"cache cachebackup":                 "[cache] []",
		"Cache-Controller node-watcher":     "[Cache-Controller] [node-watcher]",
		"cache-status cache_backup_pruner":  "[cache-status] []",
		"cache cache-metrics":               "[cache] []",
		"cachebackup-reconciler everything": "[] [everything]",
	} {
		counters := record.Counters{}
		for name := range strings.FieldsSeq(controllers) {
			counters[name] = record.Tally{}
		}
		if got := fmt.Sprint(check.ControllersOf(counters, "Cache", []string{"Cache", "CacheBackup"})); got != want {
			t.Errorf("%s: got %s, want %s", controllers, got, want)
		}
	}
}

func TestOnlyAContainerThatRanAgainRanOn(t *testing.T) {
	again := running()
	again.Started = at(3)
	neverStarted := exited(128)
	neverStarted.Exit.Reason = "StartError"
	for name, c := range map[string]struct {
		runs []record.Run
		want int
	}{
		"it ran again":     {[]record.Run{exited(1), again}, 1},
		"it has not yet":   {[]record.Run{exited(1)}, 0},
		"it never had run": {[]record.Run{neverStarted, again}, 0},
	} {
		if got := check.Warnings(subject(c.runs, nil)); len(got) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOfTwoHungReconcilesTheKindsOwnIsLocated(t *testing.T) {
	stack := func(pkg, reconciler string) []string {
		return []string{
			"goroutine 7 gp=0x1 m=nil [sleep]:", "example.com/op/" + pkg + ".(*" + reconciler + ").Reconcile(0x1)", "\texample.com/op/" + pkg + ".go:9 +0x1",
			"sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler(0x1)",
		}
	}
	s := subject([]record.Run{running(append(stack("restore", "RestoreReconciler"), stack("backup", "BackupReconciler")...)...)}, nil)
	s.Locate = func(frame string) string { return frame }
	for kind, want := range map[string]string{"CacheBackup": "example.com/op/backup.go:9", "CacheRestore": "example.com/op/restore.go:9"} {
		if got, _ := check.WhereItWaits(s, kind); got.String() != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
