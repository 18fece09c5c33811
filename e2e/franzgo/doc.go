// Package franzgo runs franz-go's own test suites against the binary, at the
// versions in go.mod. Its test has the build tag interop.
//
// The suites read their KGO_* variables from the environment. KGO_TEST_RECORDS
// is lowered here unless it is set; franz-go's own default is 500000.
package franzgo
