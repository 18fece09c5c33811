// Package torture holds the tests that try to make the binary lose data or run
// out of something. Short versions run by default; those with the build tag
// torture take minutes, or need a mount namespace.
package torture
