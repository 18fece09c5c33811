// Package ephemeral tests a server that keeps nothing: its start, its reset, the clients that
// outlive one, and under the interop tag the recipes of docs/testing.md.
package ephemeral
