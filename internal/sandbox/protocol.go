package sandbox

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
	Keep bool
	Run  *Command
}

// status is a message on the supervisor's standard output: first that it is ready, then how each command ended, and last why it did itself.
type status struct {
	Exit  *exit
	Error string
	// NoNamespaces is set when the error is that they do not work here.
	NoNamespaces bool
}

// exit is a command's code, or why it could not start.
type exit struct {
	Code  int
	Error string
}
