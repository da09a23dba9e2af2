// Package e2e tests the slipway command as a user runs it, against real sandboxes.
package e2e
