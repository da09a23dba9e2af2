package redact

import (
	"bufio"
	"errors"
	"io"
)

// Writer passes what is written through Text. It holds nothing back, so a prompt appears at once,
// and a secret is found only within one call of Write.
type Writer struct{ To io.Writer }

func (w Writer) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.To, Text(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// ReadFrom writes line by line. io.Copy calls it for the output of another process, which a pipe may cut anywhere.
func (w Writer) ReadFrom(r io.Reader) (total int64, err error) {
	lines := bufio.NewReader(r)
	for {
		line, readErr := lines.ReadBytes('\n')
		total += int64(len(line))
		if _, err := w.Write(line); err != nil {
			return total, err
		}
		if errors.Is(readErr, io.EOF) {
			return total, nil
		}
		if readErr != nil {
			return total, readErr
		}
	}
}
