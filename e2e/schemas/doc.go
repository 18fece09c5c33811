// Package schemas tests the built binary's schema registry, through franz-go's
// sr, plain HTTP and the native protocol.
package schemas
