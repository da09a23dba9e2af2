package finding

// Rule is the stable name of a kind of finding. docs/rules.md describes each one.
type Rule string

// Rules about the input.
const (
	Project  Rule = "project"
	Config   Rule = "config"
	Syntax   Rule = "syntax"
	Manifest Rule = "manifest"
	Compile  Rule = "compile"
	Build    Rule = "build"
	Dropped  Rule = "dropped"
	Stale    Rule = "stale"
	Version  Rule = "version"
	Image    Rule = "image"
	Scaffold Rule = "scaffold"
	Generate Rule = "generate"
	Marker   Rule = "marker"
)

// Rules about bundles and catalogs.
const (
	Bundle     Rule = "bundle"
	Listing    Rule = "listing"
	Catalog    Rule = "catalog"
	Graph      Rule = "graph"
	Property   Rule = "property"
	Template   Rule = "template"
	Release    Rule = "release"
	Submission Rule = "submission"
	OLMv1      Rule = "olm-v1"
)

// Rules of the deep trials.
const (
	PathDependent Rule = "path-dependent"
	Recovery      Rule = "recovery"
	Collision     Rule = "collision"
	IgnoredField  Rule = "ignored-field"
	Drift         Rule = "drift"
	CrashSafety   Rule = "crash-safety"
	Retry         Rule = "retry"
	StaleRead     Rule = "stale-read"
)

// Suite is the rule for a user's own tests that fail.
const Suite Rule = "suite"

// Rules about Helm charts.
const (
	Chart         Rule = "chart"
	ChartCRDs     Rule = "chart-crds"
	FieldConflict Rule = "field-conflict"
	Hook          Rule = "hook"
	ReuseValues   Rule = "reuse-values"
	Rollback      Rule = "rollback"
)

// Rules about configuration functions.
const (
	Function Rule = "function"
	Script   Rule = "script"
)

// Rules about the ways in which releases break, and about the running operator.
const (
	OwnerRBAC        Rule = "owner-rbac"
	Leader           Rule = "leader"
	HotLoop          Rule = "hot-loop"
	RemovedAPI       Rule = "removed-api"
	Memory           Rule = "memory"
	InstallMode      Rule = "install-mode"
	WebhookCert      Rule = "webhook-cert"
	CEL              Rule = "cel"
	Pruned           Rule = "pruned"
	StoredVersion    Rule = "stored-version"
	Restart          Rule = "restart"
	Size             Rule = "size"
	Schema           Rule = "schema"
	Conversion       Rule = "conversion"
	WatchScope       Rule = "watch-scope"
	PodSecurity      Rule = "pod-security"
	Assertion        Rule = "assertion"
	RBAC             Rule = "rbac"
	Panic            Rule = "panic"
	Selector         Rule = "selector"
	Finalizer        Rule = "finalizer"
	OperandImmutable Rule = "operand-immutable"
	Crash            Rule = "crash"
	NotReady         Rule = "not-ready"
	NotReconciled    Rule = "not-reconciled"
	Install          Rule = "install"
	Webhook          Rule = "webhook"
	Sample           Rule = "sample"
	Unsettled        Rule = "unsettled"
	OptionalAPI      Rule = "optional-api"
	Simulated        Rule = "simulated"
	Cluster          Rule = "cluster"
	Ownership        Rule = "ownership"
	DataLoss         Rule = "data-loss"
	Regression       Rule = "regression"
	Leftover         Rule = "leftover"
	Divergence       Rule = "divergence"
	RoleRef          Rule = "role-ref"
	HostPort         Rule = "host-port"
	NetworkPolicy    Rule = "network-policy"
	DisruptionBudget Rule = "disruption-budget"
)
