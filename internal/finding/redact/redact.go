// Package redact keeps secrets out of text that is shown or stored.
//
// A command has one set of secrets. Whatever meets one calls Learn, and whatever shows text calls Text or goes
// through a Writer. Data that the user asked for, such as manifests, never comes here.
package redact

import (
	"sync"
)

// Mask stands where a secret was.
const Mask = "[secret]"

// known is what the process has learnt.
var known struct {
	sync.Mutex
	values map[string]bool
	// forms only grows, so a copy of the slice stays valid without the lock.
	forms []form
}

// Learn adds values to those that Text hides.
func Learn(values ...string) {
	known.Lock()
	defer known.Unlock()
	if known.values == nil {
		known.values = map[string]bool{}
	}
	for _, value := range values {
		if !known.values[value] {
			known.values[value] = true
			known.forms = append(known.forms, formsOf(value)...)
		}
	}
}

// Text hides every value that has been learnt, and all that Credentials hides.
func Text(text string) string {
	known.Lock()
	forms := known.forms
	known.Unlock()
	return hide(text, forms)
}

// Credentials hides only what is a secret by its shape: a login or a token in a URL, and an Authorization header.
// It never changes a name, and it keeps valid JSON valid.
func Credentials(text string) string { return hide(text, nil) }

// New learns the values, and returns Text.
func New(values []string) func(string) string {
	Learn(values...)
	return Text
}
