package bootstrap_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-dev/slipway/bootstrap"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// watch runs a watcher in a manager.
func (f *fixture) watch(w *bootstrap.Watcher) {
	must(f.t, client.IgnoreAlreadyExists(f.client.Create(f.t.Context(), f.object(namespace))))
	w.Config, w.Interval, w.Options.Namespace = f.config, 10*time.Millisecond, f.name
	mgr, err := manager.New(f.config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	must(f.t, err)
	must(f.t, errors.Join(mgr.Add(w), mgr.AddReadyzCheck("bootstrap", w.Check)))
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	f.t.Cleanup(func() {
		stop()
		must(f.t, <-done)
	})
}

// swap replaces a volume's content as a kubelet does.
func swap(t *testing.T, volume testenv.Dir, generation, content string) {
	volume.Write(".."+generation+"/below/x.yaml", content)
	must(t, os.Symlink(".."+generation, filepath.Join(volume.Path, "..data_tmp")))
	must(t, os.Rename(filepath.Join(volume.Path, "..data_tmp"), filepath.Join(volume.Path, "..data")))
	_ = os.Symlink("..data/below", filepath.Join(volume.Path, "below"))
}

func TestAWatcherFollowsAConfigMapVolume(t *testing.T) {
	for _, path := range []string{"below/x.yaml", "."} {
		t.Run(path, func(t *testing.T) {
			f, volume := start(t), testenv.Files(t, "")
			w := &bootstrap.Watcher{Path: filepath.Join(volume.Path, path), Required: true, Resync: -1, Options: bootstrap.Options{Inventory: "all"}}
			f.watch(w)
			eventually(t, func() bool { return errors.Is(w.Check(nil), bootstrap.ErrAbsent) })

			swap(t, volume, "1", settings("a", "k: one")+"---\n"+settings("b", ""))
			eventually(t, func() bool { return w.Check(nil) == nil })
			f.want("one", settings("a", ""), "data", "k")

			swap(t, volume, "2", "[")
			eventually(t, func() bool { return errors.Is(w.Err(), bootstrap.ErrInvalid) })
			must(t, w.Check(nil))
			swap(t, volume, "3", "")
			eventually(t, func() bool { return errors.Is(w.Err(), bootstrap.ErrAbsent) })
			f.want("b", settings("b", ""), "metadata", "name")

			swap(t, volume, "4", settings("a", "k: two"))
			f.await("absent", settings("b", ""))
			f.want("two", settings("a", ""), "data", "k")
		})
	}
}

func TestAWatcherRepairsWhatWasDeleted(t *testing.T) {
	f, dir := start(t), testenv.Files(t, "")
	var absent atomic.Bool
	w := &bootstrap.Watcher{Path: filepath.Join(dir.Path, "later", "x.yaml"), Resync: 50 * time.Millisecond, OnApply: func(_ []bootstrap.Result, err error) {
		absent.Store(errors.Is(err, bootstrap.ErrAbsent))
	}}
	if w.Check(nil) == nil {
		t.Error("it is ready before it has started")
	}
	f.watch(w)
	eventually(t, absent.Load)
	must(t, w.Check(nil))

	dir.Write("later/x.yaml", settings("a", "k: v"))
	f.await("v", settings("a", ""), "data", "k")
	must(t, f.client.Delete(t.Context(), f.object(settings("a", ""))))
	f.await("v", settings("a", ""), "data", "k")
}

func TestAnOldReplicasWatcherStaysReady(t *testing.T) {
	f, dir := start(t), testenv.Files(t, "-- x.yaml --\n"+settings("a", "k: old"))
	f.apply(bootstrap.Options{Version: "2.0.0"}, "created created", namespace, settings("a", "k: new"))
	w := &bootstrap.Watcher{Path: dir.Path, Options: bootstrap.Options{Version: "1.0.0"}}
	f.watch(w)
	eventually(t, func() bool { return w.Check(nil) == nil })
	f.want("new", settings("a", ""), "data", "k")
}
