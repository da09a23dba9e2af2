// Package internal holds the source of the packages that slipway-runtime is made of, since only a
// package above them can embed them.
package internal

import "embed"

// RuntimeSource lets package runtimebin build slipway-runtime where there is no checkout.
//
//go:embed atomicfile/*.go runtimemain/*.go catalog/*.go catalog/server/*.go catalog/server/api/*.go finding/*.go manifest/*.go rawjson/*.go redact/*.go script/engine/*.go yamljson/*.go
var RuntimeSource embed.FS
