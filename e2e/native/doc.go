// Package native tests the native protocol and the Go SDK against the built binary.
package native
