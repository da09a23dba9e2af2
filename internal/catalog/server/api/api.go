// Package api is OLM's registry service, for servers and clients.
package api

// This needs protoc, protoc-gen-go and protoc-gen-go-grpc on the PATH.
//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative registry.proto
