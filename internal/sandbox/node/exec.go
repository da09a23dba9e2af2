package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/creack/pty"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/container"
)

func serveExec(w *worker, out http.ResponseWriter, r *http.Request) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(out, r, w, w.pod.Name, string(w.pod.UID), r.PathValue("container"), r.URL.Query()["command"],
		options, streamIdleTimeout, streamCreationTimeout, remotecommand.SupportedStreamingProtocols)
}

// ExecInContainer runs a program of the container's image.
func (w *worker) ExecInContainer(_ context.Context, _, _, name string, args []string, in io.Reader, out, errOut io.WriteCloser,
	tty bool, resize <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	t := w.task(name)
	if t == nil || len(args) == 0 {
		return errors.New("no such container, or no command")
	}
	process := t.running()
	if process == nil {
		return fmt.Errorf("container %s has no process: it is simulated, or not running", name)
	}
	var cmd *exec.Cmd
	var err error
	if tty {
		cmd, err = execOnTerminal(process, args, in, out, resize)
	} else {
		cmd, err = execOnPipes(process, args, in, out, errOut)
	}
	if err != nil {
		return err
	}
	if code := proc.ExitCode(cmd.ProcessState); code != 0 {
		return utilexec.CodeExitError{Err: errors.New(cmd.ProcessState.String()), Code: code}
	}
	return nil
}

func execOnPipes(process container.Process, args []string, in io.Reader, out, errOut io.Writer) (*exec.Cmd, error) {
	// With a reader of any other kind, Wait would last until the client closed its input.
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	go func() {
		defer feed.Close()
		if in != nil {
			_, _ = io.Copy(feed, in)
		}
	}()
	cmd, err := process.Exec(args, func(cmd *exec.Cmd) { cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, out, errOut })
	if err == nil {
		_ = cmd.Wait()
	}
	return cmd, err
}

func execOnTerminal(process container.Process, args []string, in io.Reader, out io.Writer, resize <-chan remotecommand.TerminalSize) (*exec.Cmd, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer master.Close()
	cmd, err := process.Exec(args, func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
		cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	})
	terminal.Close()
	if err != nil {
		return nil, err
	}
	if resize != nil {
		go func() {
			for size := range resize {
				_ = pty.Setsize(master, &pty.Winsize{Rows: size.Height, Cols: size.Width})
			}
		}()
	}
	if in != nil {
		go func() { _, _ = io.Copy(master, in) }()
	}
	if out == nil {
		out = io.Discard
	}
	_, _ = io.Copy(out, master) // ends with an error when the program has
	_ = cmd.Wait()
	return cmd, nil
}
