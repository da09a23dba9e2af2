package sandbox

import (
	"github.com/slipway-dev/slipway/internal/sandbox/apiproxy"
)

// The files that the supervisor inherits, after the standard three.
const (
	apiListenerFD = 3 + iota
	registryListenerFD
	lockFD
	stdoutFD
	stderrFD
	pullerFD
)

// settings is the first message on the supervisor's standard input.
type settings struct {
	Options
	State State
	Dir   string
}

// order is any further one. When that input ends, so does the sandbox, unless an order has set Keep.
type order struct {
	Keep        bool
	Run         *Command
	Fault       *apiproxy.Fault
	TrimHistory bool
}

// status is a message on the supervisor's standard output: first that it is ready, then the answer to each order, and last why it did itself.
type status struct {
	Answer *answer
	Error  string
	// NoNamespaces is set when the error is that they do not work here.
	NoNamespaces bool
}

// answer has a command's code, or whether the last fault has struck, or why the order could not be carried out.
type answer struct {
	Code      int
	Error     string
	HasStruck bool
}

// answerOf returns the answer to an order that has no other result than its error.
func answerOf(err error) *answer {
	if err != nil {
		return &answer{Error: err.Error()}
	}
	return &answer{}
}
