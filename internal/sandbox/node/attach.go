package node

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
)

func serveAttach(w *worker, out http.ResponseWriter, r *http.Request) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeAttach(out, r, w, w.pod.Name, string(w.pod.UID), r.PathValue("container"),
		options, streamIdleTimeout, streamCreationTimeout, remotecommand.SupportedStreamingProtocols)
}

// AttachContainer feeds a container's input, and passes on each whole line that it writes from now on. The container has no terminal.
func (w *worker) AttachContainer(ctx context.Context, _, _, name string, in io.Reader, out, _ io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize) error {
	t := w.task(name)
	if t == nil || t.running() == nil {
		return fmt.Errorf("container %s has no process: it is simulated, or not running", name)
	}
	w.mu.Lock()
	log, input := t.log, t.input
	w.mu.Unlock()
	_, next, more := log.read(0)
	if in != nil && input != nil {
		go func() {
			if _, _ = io.Copy(input, in); t.spec.StdinOnce {
				input.Close()
			}
		}()
	}
	for more != nil && out != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-more:
		}
		var lines []logLine
		lines, next, more = log.read(next)
		for _, line := range lines {
			if _, err := fmt.Fprintln(out, line.text); err != nil {
				return err
			}
		}
	}
	return nil
}
