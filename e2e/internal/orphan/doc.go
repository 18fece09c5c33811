// Package orphan keeps a test that panics or times out from leaving a process behind.
package orphan
