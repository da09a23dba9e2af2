// Package startup spares the program the garbage collections that its libraries' init functions
// would cause, which take a fifth of its start.
//
// It imports nothing, and so is initialised before them. That rules out debug.SetGCPercent:
// runtime/debug has its turn after most of the garbage has been made.
package startup

// ballast is never touched, and so takes no memory. The collector lets the heap grow by as much again.
var ballast = make([]byte, 24<<20) //nolint:unused // only its size matters

// Done gives the collector its usual pace back.
func Done() { ballast = nil }
