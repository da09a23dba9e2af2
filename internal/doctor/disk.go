package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/slipway-dev/slipway/internal/cache"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// The room that a rehearsal needs, and that the first one does, which fills Go's caches with Kubernetes.
const (
	roomToRun   = 500e6
	roomToBuild = 6e9
)

const makeRoom = "free some with `slipway cache prune` or `go clean -cache`, or move the caches with SLIPWAY_CACHE, GOCACHE and GOMODCACHE"

// checkCache tries what a rehearsal does there: to write a program, and run it. dir is empty if there is no cache.
func checkCache(ctx context.Context) (dir string, c Check) {
	c = Check{Name: "cache", Status: Broken, Fix: "set SLIPWAY_CACHE to a directory of your own, on a local disk"}
	dir, err := workdir.Cache()
	if err == nil {
		err = runProgram(ctx)
	}
	switch {
	case err == nil:
		return dir, Check{Name: c.Name, Status: OK, Message: dir}
	case errors.Is(err, syscall.ENOSPC):
		c.Fix = makeRoom
	}
	c.Message = err.Error()
	return dir, c
}

func runProgram(ctx context.Context) error {
	scratch, err := workdir.New(ctx, "doctor")
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Remove() }()
	program := filepath.Join(scratch.Path, "program")
	if err := os.WriteFile(program, []byte("#!/bin/sh\n"), 0o700); err != nil {
		return err
	}
	// Any other failure is the script's: a machine may have no shell.
	if err := exec.CommandContext(ctx, program).Run(); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("programs cannot run from %s, which may be mounted noexec", filepath.Dir(scratch.Path))
	}
	return nil
}

// checkDisk judges the fullest of the disks that hold the directories.
func checkDisk(built bool, dirs ...string) Check {
	fullest, least := "", int64(0)
	for _, dir := range dirs {
		if free, ok := freeSpace(dir); ok && (fullest == "" || free < least) {
			fullest, least = dir, free
		}
	}
	c := Check{Name: "disk", Status: OK, Message: fmt.Sprintf("%s free for %s", cache.Size(least), fullest)}
	switch {
	case fullest == "":
		c.Status, c.Message = Limited, "not checked, since there is no cache directory"
	case least < roomToRun:
		c.Status, c.Message, c.Fix = Broken, fmt.Sprintf("only %s, and a rehearsal needs %s", c.Message, cache.Size(roomToRun)), makeRoom
	case least < roomToBuild && !built:
		c.Status, c.Message, c.Fix = Limited, fmt.Sprintf("only %s, and compiling Kubernetes can take %s", c.Message, cache.Size(roomToBuild)), makeRoom
	}
	return c
}

// freeSpace is that of the disk on which a directory is, or would be made.
func freeSpace(dir string) (int64, bool) {
	for ; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		var disk syscall.Statfs_t
		if syscall.Statfs(dir, &disk) == nil {
			return int64(disk.Bavail * uint64(disk.Bsize)), true
		} else if dir == filepath.Dir(dir) {
			break
		}
	}
	return 0, false
}
