package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/fn/script/limits"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

// job is what the child is told first.
type job struct {
	Program                        Program
	InputDir, OutputDir, ScriptDir string
	Libraries, Inputs              []string
	Mounts                         []Mount
	Params                         []byte
	Timeout                        time.Duration
	Memory                         int64
	InPlace, Verbose, DryRun       bool
}

// event is what the child says. One field is set, and an Outcome is its last word.
type event struct {
	Stdout, Stderr []byte
	Seen           *sighting
	// Secrets are the values of those in an input.
	Secrets []string
	// Validate is an object, to which the parent gives an answer.
	Validate []byte
	Outcome  *outcome
}

// sighting is a file that the script has read, or has found not to exist.
type sighting struct {
	Path    string
	Version atomicfile.Version
}

type answer struct {
	Problems         []Problem
	Known, Available bool
}

type outcome struct {
	Findings []finding.Finding
	// Finished says that the script ran to its end, so that any findings are its own.
	Finished bool
	Files    map[string][]byte
}

// Run runs a program to its end. A script that throws, or passes a limit, gives a finding.Invalid.
func Run(ctx context.Context, p Program, o Options) error {
	params, err := json.Marshal(o.Params)
	if err != nil {
		return fmt.Errorf("encoding the parameters: %w", err)
	}
	j := job{
		Program: p, InputDir: o.InputDir, OutputDir: o.OutputDir, ScriptDir: cmp.Or(o.ScriptDir, o.InputDir),
		Libraries: o.Libraries, Inputs: o.Inputs, Mounts: o.Mounts, Params: params,
		Timeout: cmp.Or(o.Timeout, DefaultTimeout), Memory: cmp.Or(o.Memory, DefaultMemory),
		InPlace: o.InPlace, Verbose: o.Verbose, DryRun: o.DryRun,
	}
	result, err := supervise(ctx, j, o)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case !result.Finished:
		return finding.Invalid(result.Findings)
	case len(result.Findings) > 0:
		return Verdict{result.Findings}
	}
	if err := o.restyleInputs(result.Files); err != nil {
		return err
	}
	return atomicfile.WriteAll(result.Files, 0o644)
}

// restyleInputs applies Restyle to those of the files that are Inputs.
func (o Options) restyleInputs(files map[string][]byte) error {
	if o.Restyle == nil {
		return nil
	}
	for _, input := range o.Inputs {
		path := absolute(input)
		written, replaced := files[path]
		if !replaced {
			continue
		}
		saved, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files[path] = o.Restyle(saved, written)
	}
	return nil
}

// supervise starts a copy of this program, and serves it until it has an outcome or dies.
func supervise(ctx context.Context, j job, o Options) (*outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirs, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer orders.Close()
	var crash bytes.Buffer
	cmd := exec.CommandContext(ctx, self)
	cmd.Args, cmd.Env = []string{childName}, limits.Environment
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = o.Stdin, &crash, []*os.File{theirs}, time.Second
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("starting a process for the script: %w", err)
	}
	result, err := serve(j, o, gob.NewEncoder(orders), gob.NewDecoder(events))
	if result != nil || err != nil {
		_ = cmd.Process.Kill()
		go cmd.Wait() //nolint:errcheck // It has said all, and the kernel is slow to take it apart.
		return result, err
	}
	return nil, j.died(cmd.Wait(), crash.String())
}

// serve returns neither an outcome nor an error if the child has gone.
func serve(j job, o Options, orders *gob.Encoder, events *gob.Decoder) (*outcome, error) {
	_ = orders.Encode(j) // a child that cannot listen sends no events either
	for {
		var e event
		if events.Decode(&e) != nil {
			return nil, nil
		}
		switch {
		case e.Outcome != nil:
			return e.Outcome, nil
		case e.Validate != nil:
			a := answer{Available: o.Validate != nil}
			if a.Available {
				a.Problems, a.Known = o.Validate(e.Validate)
			}
			_ = orders.Encode(a)
		case e.Secrets != nil:
			redact.Learn(e.Secrets...)
		case e.Seen != nil:
			atomicfile.NoteRead(e.Seen.Path, e.Seen.Version)
			if o.OnRead != nil && e.Seen.Version != (atomicfile.Version{}) {
				o.OnRead(e.Seen.Path)
			}
		}
		if err := errors.Join(relay(o.Stdout, e.Stdout), relay(o.Stderr, e.Stderr)); err != nil {
			return nil, err
		}
	}
}

func relay(w io.Writer, data []byte) (err error) {
	if w != nil && len(data) > 0 {
		_, err = w.Write(data)
	}
	return err
}

// died explains a child that Go's runtime, or the kernel, ended before it could speak.
func (j job) died(exit error, crash string) error {
	switch limits.OfCrash(crash) {
	case limits.Depth:
		return finding.Invalid{j.place(tooDeep, "")}
	case limits.Memory:
		return finding.Invalid{j.place(j.tooLarge(), "")}
	}
	reason, _, _ := strings.Cut(crash, "\n")
	return fmt.Errorf("the process that ran %s ended early: %s", j.Program.Name, cmp.Or(reason, fmt.Sprint(exit)))
}
