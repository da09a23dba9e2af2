// Package starlark runs the scripts of kpt's starlark function. Each runs in a process of its own, within the limits of any script.
package starlark

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.starlark.net/syntax"

	"github.com/slipway-dev/slipway/internal/fn/script/limits"
	"github.com/slipway-dev/slipway/internal/host/proc"
)

// dialect is the function's, which allows more than Bazel's.
var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// Script is a program, and what it is given beside the ResourceList.
type Script struct {
	Name, Source string
	// Env holds NAME=VALUE.
	Env     []string
	Timeout time.Duration
}

// Needs names what the script uses that only the function's image has, or returns "".
func (s Script) Needs() (what string) {
	file, err := dialect.Parse(s.Name, s.Source, 0)
	if err != nil {
		return "" // running it reports that
	}
	for _, statement := range file.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok && modules[load.ModuleName()] == nil {
			return "the module " + load.ModuleName()
		}
	}
	if strings.Contains(s.Source, "ctx.open_api") {
		return "ctx.open_api"
	}
	return ""
}

// job is what the child is told, and outcome what it answers.
type job struct {
	Script
	Input []byte
}

type outcome struct {
	Output, Printed []byte
	Failure         string
	Excess          limits.Excess
}

// Run returns what the script makes of a ResourceList. What it prints goes to stderr.
func (s Script) Run(ctx context.Context, list []byte, stderr io.Writer) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s.Timeout = cmp.Or(s.Timeout, limits.DefaultTimeout)
	var orders, answer, crash bytes.Buffer
	if err := gob.NewEncoder(&orders).Encode(job{s, list}); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Args, cmd.Env, cmd.SysProcAttr = []string{childName}, limits.Environment, proc.Attributes()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &orders, &answer, &crash
	exit := cmd.Run()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	var result outcome
	if gob.NewDecoder(&answer).Decode(&result) != nil {
		if result.Excess = limits.OfCrash(crash.String()); result.Excess == limits.None {
			reason, _, _ := strings.Cut(crash.String(), "\n")
			return nil, fmt.Errorf("the process that ran the script ended early: %s", cmp.Or(reason, fmt.Sprint(exit)))
		}
	}
	if _, err := stderr.Write(result.Printed); err != nil {
		return nil, err
	}
	return result.Output, s.failureOf(result)
}

func (s Script) failureOf(result outcome) error {
	switch {
	case result.Excess == limits.Time:
		return fmt.Errorf("the script ran past its time limit of %s: look for a loop that never ends, or raise --timeout", s.Timeout)
	case result.Excess == limits.Memory:
		return fmt.Errorf("the script needs more than its memory limit of %d MiB: look for a value that grows without end", limits.DefaultMemory>>20)
	case result.Excess == limits.Depth:
		return errors.New("the script's calls or values nest too deep: look for recursion that never ends")
	case result.Failure != "":
		return errors.New(result.Failure)
	}
	return nil
}
