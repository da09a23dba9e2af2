package extension

import "strings"

// Trouble is why an extension gets no further. OLM v1 gives every failure the reason Retrying, so only its message tells them apart.
type Trouble string

// The troubles.
const (
	CatalogUnread Trouble = "catalog-unread"
	NoBundle      Trouble = "no-bundle"
	Ambiguous     Trouble = "ambiguous"
	BadRange      Trouble = "bad-range"
	HasDependency Trouble = "has-dependency"
	Unpullable    Trouble = "unpullable"
	Unsupported   Trouble = "unsupported"
	UnsafeCRD     Trouble = "unsafe-crd"
	Taken         Trouble = "taken"
	NoNamespace   Trouble = "no-namespace"
	NoAPI         Trouble = "no-api"
	Forbidden     Trouble = "forbidden"
	Immutable     Trouble = "immutable"
	// Other is any other, which is the cluster's refusal of an object.
	Other Trouble = "other"
)

// phrases are upstream's. The first that a message has counts.
var phrases = []struct {
	trouble Trouble
	texts   []string
}{
	{CatalogUnread, []string{"error walking catalogs"}},
	{NoBundle, []string{"no bundles found for package"}},
	{Ambiguous, []string{"in multiple catalogs with the same priority"}},
	{BadRange, []string{"desired version range", "desired catalog selector is invalid"}},
	{HasDependency, []string{"has a dependency declared via property"}},
	{Unsupported, []string{"unsupported bundle", "bundle contains unsupported resource"}},
	{UnsafeCRD, []string{"validating upgrade for CRD"}},
	{Taken, []string{"cannot be managed by operator-controller"}},
	{NoAPI, []string{"no matches for kind"}},
	{Immutable, []string{"field is immutable", "cannot change roleRef"}},
	{Forbidden, []string{"is forbidden: User", "pre-authorization failed", "service account \""}},
	{NoNamespace, []string{`namespaces "`}},
	{Unpullable, []string{"error creating image source", "error getting manifest", "error copying image", "error pulling image"}},
}

// TroubleOf reads the message of an extension's condition Progressing.
func TroubleOf(message string) Trouble {
	for _, known := range phrases {
		for _, text := range known.texts {
			if strings.Contains(message, text) {
				return known.trouble
			}
		}
	}
	return Other
}

// IsRefusal reports whether it is OLM v1 itself that will not have the bundle, whatever the cluster.
func (t Trouble) IsRefusal() bool { return t == HasDependency || t == Unsupported || t == UnsafeCRD }
