package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
)

const auditPollInterval = 20 * time.Millisecond

// Audit calls each for every request that a service account has made or makes, until ctx ends.
func (s *Handle) Audit(ctx context.Context, each func(*auditv1.Event)) error {
	for ctx.Err() == nil {
		if err := followAudit(ctx, filepath.Join(s.Dir, controlplane.AuditLog), each); err != nil {
			return err
		}
	}
	return nil
}

// followAudit reads one file, until the API server has begun the next.
func followAudit(ctx context.Context, path string, each func(*auditv1.Event)) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	var line []byte
	rotated := false
	for {
		part, err := reader.ReadBytes('\n')
		line = append(line, part...)
		if errors.Is(err, io.EOF) {
			if rotated {
				return nil
			}
			reading, _ := file.Stat()
			current, err := os.Stat(path)
			rotated = err == nil && !os.SameFile(reading, current)
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(auditPollInterval):
				continue
			}
		}
		var event auditv1.Event
		if err == nil {
			err = json.Unmarshal(line, &event)
		}
		if err != nil {
			return fmt.Errorf("reading the audit log: %w", err)
		}
		each(&event)
		line = line[:0]
	}
}
