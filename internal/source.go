// Package internal holds the source of the packages that slipway-runtime is made of, since only a
// package above them can embed them.
package internal

import "embed"

// RuntimeSource lets package runtimebin build slipway-runtime where there is no checkout.
//
//go:embed host/atomicfile/*.go image/runtimemain/*.go catalog/*.go catalog/server/*.go catalog/server/api/*.go finding/*.go finding/redact/*.go
//go:embed manifest/*.go manifest/rawjson/*.go manifest/yamljson/*.go fn/script/engine/*.go fn/script/limits/*.go
var RuntimeSource embed.FS
