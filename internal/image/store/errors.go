package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/stall"
)

// absent marks the finding that a registry has no such image.
type absent struct{ error }

func (e absent) Unwrap() error { return e.error }

// IsAbsent reports whether err says that a registry has no such image.
func IsAbsent(err error) bool { return errors.As(err, &absent{}) }

// IsRefused reports whether err says that a registry wants another login. Some say so of a repository that does not exist yet.
func IsRefused(err error) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden)
}

func isSilent(err error) bool {
	_, silent := errors.AsType[*stall.Error](err)
	return silent
}

func explain(ctx context.Context, doing string, ref name.Reference, err error) error {
	refusal, answered := errors.AsType[*transport.Error](err)
	host := ref.Context().RegistryStr()
	var why, fix string
	switch {
	case err == nil || finding.From(err) != nil:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case IsRefused(err):
		why, fix = "the registry refused", fmt.Sprintf("log in to %s as a user with access to %s; slipway reads the logins of Docker and Podman", host, ref.Context().RepositoryStr())
	case answered && refusal.StatusCode == http.StatusNotFound && doing != "pushing":
		return absent{finding.Reject(finding.Image, finding.Position{}, fmt.Sprintf("%s %s: the registry has no such image", doing, ref), "check its name and tag, or build and push it first")}
	case answered && refusal.StatusCode == http.StatusTooManyRequests:
		why, fix = "the registry limits requests, and still did after several tries", "run the command again later; a login often raises the limit"
	case answered && refusal.StatusCode >= http.StatusInternalServerError:
		why, fix = "the registry failed, and still did after several tries", "run the command again once "+host+" is well"
	case answered:
		return fmt.Errorf("%s %s: %w", doing, ref, err)
	case isSilent(err):
		return finding.WithFix(fmt.Errorf("%s %s: %w", doing, ref, err),
			"run the command again once %s, and any proxy before it, is well", host)
	case dropped(err):
		why, fix = "the connection broke, and still did after several tries", "run the command again; a proxy before "+host+" may limit the size of uploads"
	default:
		return finding.WithFix(fmt.Errorf("%s %s: %w", doing, ref, err),
			"check the image's name, and that %s can be reached", host)
	}
	return finding.WithFix(fmt.Errorf("%s %s: %s (%w)", doing, ref, why, err), "%s", fix)
}
