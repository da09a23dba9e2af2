package record

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const (
	// roleDelay is how long after a pod's start upstream OLM may still be copying its roles into other namespaces.
	roleDelay      = 15 * time.Second
	reviewInterval = time.Second
	// maxClaims bounds what is kept of an operator that is denied in a tight loop.
	maxClaims = 1000
)

// claim is a denial that a pod has logged. Without the audit stream, that is the only trace of one.
type claim struct {
	Request
	// namespace is the ServiceAccount's.
	namespace string
}

func claimOf(pod types.UID, line Line) (claim, bool) {
	d, found := words.LoggedDenial(line.Text)
	if !found {
		return claim{}, false
	}
	key := Key{schema.GroupResource{Group: d.Group, Resource: d.Resource}, d.Namespace, d.Name}
	return claim{namespace: d.AccountNamespace, Request: Request{
		At: line.At, Pod: pod, Account: d.Account, Verb: d.Verb, Key: key, Subresource: d.Subresource,
		Code: http.StatusForbidden, Message: d.Message,
		URI:        path.Join(strings.TrimSuffix(key.String(), " "), d.Subresource),
		FillsCache: words.FromInformer(line.Text),
	}}, true
}

// access is what a claim says that its account lacks.
type access struct {
	authorizationv1.ResourceAttributes
	namespace, account string
}

func (c claim) access() access {
	return access{authorizationv1.ResourceAttributes{
		Namespace: c.Namespace, Verb: c.Verb, Group: c.Group, Resource: c.Resource, Subresource: c.Subresource, Name: c.Name,
	}, c.namespace, c.Account}
}

// reviewClaims asks the API server about each claim, until ctx ends. One that stays true becomes a
// denied request of the record. One that does not was logged before the role arrived, and is dropped.
func (r *Recorder) reviewClaims(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reviewInterval):
		}
		r.mu.Lock()
		claims := slices.Clone(r.claims)
		r.mu.Unlock()
		allowed, asked := map[access]bool{}, map[access]bool{}
		for _, c := range claims {
			if p := c.access(); !asked[p] {
				asked[p] = true
				if ok, err := r.Allows(ctx, p.namespace, p.account, p.ResourceAttributes, "system:serviceaccounts:"+p.namespace); err == nil {
					allowed[p] = ok
				}
			}
		}
		r.mu.Lock()
		r.claims = slices.DeleteFunc(r.claims, func(c claim) bool {
			ok, answered := allowed[c.access()]
			confirmed := answered && !ok && time.Since(r.seen.Pods[c.Pod].Seen) > roleDelay
			if confirmed {
				r.seen.Requests = append(r.seen.Requests, c.Request)
			}
			return ok || confirmed
		})
		r.mu.Unlock()
	}
}

// Allows asks the API server what a ServiceAccount may do, as a member of the groups that all accounts are in, and of any others given.
func (r *Recorder) Allows(ctx context.Context, namespace, account string, request authorizationv1.ResourceAttributes, groups ...string) (bool, error) {
	review, err := r.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + namespace + ":" + account,
		Groups:             append([]string{"system:authenticated", "system:serviceaccounts"}, groups...),
		ResourceAttributes: &request,
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
