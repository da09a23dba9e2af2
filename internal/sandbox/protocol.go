package sandbox

// The files that the supervisor inherits, after the standard three.
const (
	apiListenerFD = 3 + iota
	registryListenerFD
	lockFD
	stdoutFD
	stderrFD
)

// settings is the first message on the supervisor's standard input. When that input ends, so
// does the sandbox, unless a second message has set Keep.
type settings struct {
	Options
	State   State
	Dir     string
	WorkDir string
	Env     []string
	Keep    bool
}

// status is a message on the supervisor's standard output: first that it is ready, then why it ended.
type status struct {
	Error string
	// NoNamespaces is set when the error is that they do not work here.
	NoNamespaces bool
	// Exit is the exit code of Options.Command.
	Exit *int
}
