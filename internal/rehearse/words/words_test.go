package words_test

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const (
	denied      = `services is forbidden: User "system:serviceaccount:ops:manager" cannot create resource "services" in API group "" in the namespace "shop"`
	overQuota   = `pods "a" is forbidden: exceeded quota: compute, requested: pods=1, used: pods=2, limited: pods=2`
	noCertFile  = `open /tmp/k8s-webhook-server/serving-certs/tls.crt: no such file or directory`
	webhookDown = `Internal error occurred: failed calling webhook "vcache.kb.io": failed to call webhook: Post "https://a.b.svc:443/v?timeout=10s": dial tcp 10.96.0.7:443: connect: connection refused`
)

func TestEachMessageIsRecognisedAndItsNeighbourIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		is      func(string) bool
		yes, no string
	}{
		"RBAC":        {words.DeniedByRBAC, denied, overQuota},
		"escalation":  {words.Escalation, `roles.rbac.authorization.k8s.io "a" is forbidden: user "b" (groups=["c"]) is attempting to grant RBAC permissions not currently held:`, denied},
		"conflict":    {words.Conflict, `Operation cannot be fulfilled on caches.example.com "a": the object has been modified; please apply your changes to the latest version and try again`, denied},
		"security":    {words.PodSecurity, `pods "a" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true`, overQuota},
		"bounds":      {words.BoundPastFormat, `Invalid value: "": Maximum boundary value must be of type integer with format int32 in spec.asn`, `spec.asn in body must be of type integer: "string"`},
		"webhook":     {words.WebhookUnreachable, webhookDown, `admission webhook "vcache.kb.io" denied the request: at most 9 replicas`},
		"outside":     {words.OutsideUnreachable, `dial tcp: lookup db.example.invalid on 10.244.0.1:53: no such host`, webhookDown},
		"inside":      {words.RefusedInside, webhookDown, `dial tcp 10.244.0.9:80: connect: connection refused`},
		"file":        {words.MissingFile, `mkdir /data: permission denied`, `rpc error: code = PermissionDenied desc = permission denied`},
		"certificate": {words.TLSFailure, `tls: failed to verify certificate: x509: certificate signed by unknown authority`, noCertFile},
		"lost lease": {
			words.LostLease, `ERROR	setup	problem running manager	{"error": "leader election lost"}`,
			`{"level":"error","msg":"error received after stop sequence was engaged","error":"leader election lost"}`,
		},
		"denied lease": {words.LostLease, "leader election lost", "leases.coordination.k8s.io \"op\" is forbidden\nleader election lost"},
	} {
		if !c.is(c.yes) || c.is(c.no) {
			t.Errorf("%s: got %t for %q and %t for %q", name, c.is(c.yes), c.yes, c.is(c.no), c.no)
		}
	}
}

func TestUnmatchedAPI(t *testing.T) {
	for text, want := range map[string]string{
		`no matches for kind "Route" in version "route.openshift.io/v1"`:                                                     "Route (route.openshift.io/v1)",
		`{"error": "no matches for kind \"Issuer\" in group \"cert-manager.io\""}`:                                           "Issuer (cert-manager.io)",
		`"kind": "Vault.acme.example", "error": "unable to retrieve the complete list of server APIs: acme.example/v2: 404"`: "Vault (acme.example/v2)",
		`no matches for the selector`: "",
	} {
		if got, found := words.UnmatchedAPI(text); got.String() != want || found != (want != "") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWhatAMessageNames(t *testing.T) {
	logged, _ := words.LoggedDenial(fmt.Sprintf(`{"error": %q}`, denied))
	if want := (words.Denial{AccountNamespace: "ops", Account: "manager", Verb: "create", Resource: "services", Namespace: "shop", Message: denied}); logged != want {
		t.Errorf("got %+v", logged)
	}
	field, _ := words.ImmutableField(`Deployment.apps "dp" is invalid: spec.selector: Invalid value: {"matchLabels":{"a":"b"}}: field is immutable`)
	file, _ := words.MissingCertificate(noCertFile)
	if field != "spec.selector" || file != "/tmp/k8s-webhook-server/serving-certs/tls.crt" {
		t.Errorf("got %q and %q", field, file)
	}
}

func TestRuleOfRefusal(t *testing.T) {
	for refusal, want := range map[string]finding.Rule{
		`risk of data loss updating "caches.example.com": new CRD removes version v1 that is listed as a stored version on the existing CRD`:                       finding.StoredVersion,
		`CustomResourceDefinition.apiextensions.k8s.io "caches.example.com" is invalid: status.storedVersions[0]: Invalid value: "v1": missing from spec.versions`: finding.StoredVersion,
		`error validating existing CRs against new CRD's schema for "caches.example.com"`:                                                                          finding.Schema,
		`x-kubernetes-validations[0].rule: Forbidden: estimated rule cost exceeds budget by factor of more than 100x`:                                              finding.CEL,
		overQuota: "",
	} {
		if got := words.RuleOfRefusal(refusal); got != want {
			t.Errorf("%s: got %q, want %q", refusal, got, want)
		}
	}
}

func TestEachWordingOfAFieldThatCannotChange(t *testing.T) {
	for refusal, want := range map[string]string{
		`StatefulSet.apps "db" is invalid: spec: Forbidden: updates to statefulset spec for fields other than 'replicas', 'ordinals' are forbidden`: "spec",
		`Service "db" is invalid: spec.clusterIPs[0]: Invalid value: ["None"]: may not change once set`:                                             "spec.clusterIPs",
		`RoleBinding.rbac.authorization.k8s.io "db" is invalid: roleRef: Invalid value: {"Name":"b"}: cannot change roleRef`:                        "roleRef",
		`Pod "db" is invalid: spec: Forbidden: pod updates may not change fields other than ` + "`spec.containers[*].image`":                        "spec",
		`PersistentVolumeClaim "db" is invalid: spec.resources.requests.storage: Forbidden: field can not be less than status.capacity`:             "spec.resources.requests.storage",
		`persistentvolumeclaims "db" is forbidden: only dynamically provisioned pvc can be resized and the storageclass must support resize`:        "spec.resources.requests.storage",
		`PriorityClass.scheduling.k8s.io "db" is invalid: value: Forbidden: may not be changed in an update.`:                                       "value",
		`Job.batch "db" is invalid: [spec.parallelism: Invalid value: -1: must be 0 or more, spec.template: Invalid value: {}: field is immutable]`: "spec.template",
		`Service "db" is invalid: spec.ports[0].port: Invalid value: 70000: must be between 1 and 65535, inclusive`:                                 "",
	} {
		if got, _ := words.ImmutableField(refusal); got != want {
			t.Errorf("%s: got %q, want %q", refusal, got, want)
		}
	}
}
