// Package statefile tests "sluice export", "sluice apply" and "sluice serve --apply" through the built binary.
package statefile
