package record

import (
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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

// deniedPattern is the API server's wording, once a logger's escapes are taken out.
var deniedPattern = regexp.MustCompile(`[\w.-]+(?: "([^"]+)")? is forbidden: User "system:serviceaccount:([^:"]+):([^:"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)"| at the cluster scope)`)

func claimOf(pod types.UID, line Line) (claim, bool) {
	if !strings.Contains(line.Text, "is forbidden: User") {
		return claim{}, false
	}
	m := deniedPattern.FindStringSubmatch(strings.ReplaceAll(line.Text, `\`, ""))
	if m == nil {
		return claim{}, false
	}
	resource, subresource, _ := strings.Cut(m[5], "/")
	key := Key{schema.GroupResource{Group: m[6], Resource: resource}, m[7], m[1]}
	return claim{namespace: m[2], Request: Request{
		At: line.At, Pod: pod, Account: m[3], Verb: m[4], Key: key, Subresource: subresource, Code: http.StatusForbidden, Message: m[0],
		URI:        path.Join(strings.TrimSuffix(key.String(), " "), subresource),
		FillsCache: strings.Contains(line.Text, "Failed to watch") || strings.Contains(line.Text, "reflector.go"),
	}}, true
}

// permission is what a claim says that its account lacks.
type permission struct {
	authorizationv1.ResourceAttributes
	namespace, account string
}

func (c claim) permission() permission {
	return permission{authorizationv1.ResourceAttributes{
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
		allowed, asked := map[permission]bool{}, map[permission]bool{}
		for _, c := range claims {
			if p := c.permission(); !asked[p] {
				asked[p] = true
				if ok, err := r.Allows(ctx, p.namespace, p.account, p.ResourceAttributes, "system:serviceaccounts:"+p.namespace); err == nil {
					allowed[p] = ok
				}
			}
		}
		r.mu.Lock()
		r.claims = slices.DeleteFunc(r.claims, func(c claim) bool {
			ok, answered := allowed[c.permission()]
			confirmed := answered && !ok && time.Since(r.record.Pods[c.Pod].Seen) > roleDelay
			if confirmed {
				r.record.Requests = append(r.record.Requests, c.Request)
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
