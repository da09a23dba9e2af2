// Package podlog follows the log of a container.
package podlog

import (
	"bufio"
	"context"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
)

// maxLineBytes is where a line is cut. The lines after it are still read.
const maxLineBytes = 4 << 20

// Line is one line of a container's output.
type Line struct {
	// At is by the node's clock.
	At   time.Time
	Text string
}

// Follow calls each for the lines of a container's present run, until that or ctx ends. With a since that
// is not zero, it leaves out older lines. A pod that has gone already has none.
func Follow(ctx context.Context, c kubernetes.Interface, pod *corev1.Pod, container string, since time.Time, each func(Line)) {
	options := &corev1.PodLogOptions{Container: container, Follow: true, Timestamps: true}
	if !since.IsZero() {
		options.SinceSeconds = new(int64(time.Since(since).Seconds()) + 1)
	}
	stream, err := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return
	}
	defer stream.Close()
	read(stream, each)
}

func read(stream io.Reader, each func(Line)) {
	reader := bufio.NewReader(stream)
	for {
		var line []byte
		for more := true; more; {
			piece, isPrefix, err := reader.ReadLine()
			if err != nil {
				return
			}
			line = append(line, piece[:min(len(piece), maxLineBytes-len(line))]...)
			more = isPrefix
		}
		stamp, text, _ := strings.Cut(string(line), " ")
		at, _ := time.Parse(time.RFC3339Nano, stamp)
		each(Line{At: at, Text: text})
	}
}
