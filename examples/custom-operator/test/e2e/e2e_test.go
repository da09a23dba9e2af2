//go:build e2e

// Package e2e is the place for tests that need a cluster of your own. `slipway test` leaves it out.
// Upstream's `kubebuilder create webhook` fails without this file.
package e2e
