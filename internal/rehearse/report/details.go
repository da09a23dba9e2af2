package report

import (
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
)

// Details are what the HTML page and `slipway rbac` show, and the JSON leaves out.
type Details struct {
	Permissions Permissions
	Changes     []Changes
	Requests    []Request
	Logs        []Log
}

// Permissions are the new release's. Only a survey fills in Used, Missing and Markers.
type Permissions struct {
	Granted, Used, Missing []permission.Need
	// Manager is the ServiceAccount that RBAC markers are for, and Markers where the source has its first.
	Manager string
	Markers finding.Position
}

// Changes are the differences from one release to the next. Each line starts with +, -, or ! for a tightening.
type Changes struct {
	From, To   string
	CRDs, RBAC []string
}

// Request is one of the operator's, at a time since the rehearsal began.
type Request struct {
	At             time.Duration
	Verb, Resource string
	Code           int
}

// Log is the end of what one run of a container wrote.
type Log struct {
	Title   string
	Omitted int
	Lines   []string
}
