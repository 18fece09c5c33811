// Package franzgo runs franz-go's own test suites against the binary, at the
// versions in go.mod. Its test has the build tag interop.
//
// The suites read their KGO_* variables from the environment. KGO_TEST_RECORDS
// is lowered here unless it is set; franz-go's own default is 500000.
//
// TestShareGroupETL allows itself four minutes, in which one worker waits for about
// 3,000 acknowledgements in turn. In front of three brokers on a busy machine that
// can be too little, and a lower KGO_TEST_RECORDS helps.
package franzgo
