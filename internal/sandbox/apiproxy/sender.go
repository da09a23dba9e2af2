package apiproxy

import (
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// senderOf returns the address of the pod that has sent a request.
func senderOf(r *http.Request) (podIP string) {
	podIP, _, _ = net.SplitHostPort(r.RemoteAddr) // the server has written it
	return podIP
}

// withSenderFromToken gives each request the address of the pod whose token it carries.
// Without isolation, every pod's connections come from the host's loopback, which tells no pod from another.
func withSenderFromToken(addressOf func(pod types.UID) string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if address := addressOf(podOfToken(r)); address != "" {
			r = r.Clone(r.Context())
			r.RemoteAddr = net.JoinHostPort(address, "0")
		}
		next.ServeHTTP(w, r)
	})
}

// podOfToken returns the pod to which a request's ServiceAccount token is bound, if there is one.
// It checks no signature: the API server does that, and this only says whom a fault is for.
func podOfToken(r *http.Request) types.UID {
	parts := strings.Split(r.Header.Get("Authorization"), ".")
	if len(parts) != 3 {
		return ""
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return ""
	}
	var claims struct {
		Kubernetes struct {
			Pod struct {
				UID types.UID `json:"uid"`
			} `json:"pod"`
		} `json:"kubernetes.io"`
	}
	if err := json.Unmarshal(payload, &claims); err != nil {
		return ""
	}
	return claims.Kubernetes.Pod.UID
}
