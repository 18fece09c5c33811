// Package limits tests, through the built binary, that a server's limits and its
// traffic can be seen, and that its settings can be checked beforehand.
package limits
