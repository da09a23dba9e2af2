//go:build !linux

package container

import (
	"context"
	"errors"
	"io"
)

// Run fails, in the way that IsUnavailable recognises.
func Run(context.Context, Spec, bool, io.Reader, io.Writer, io.Writer) (int, error) {
	return 0, unavailable{errors.New("only Linux has namespaces")}
}
