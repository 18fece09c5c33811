// Package avro compares the registry's Avro with Apache Avro's Java library, which
// Confluent's registry and serializers run. For seeded random pairs of schemas,
// the two must agree on which are valid, on their canonical texts, on whether one
// reads the other, and on what a record decodes to.
//
// The test has the build tag interop. It needs Java and Maven, and installs the
// library into the user's cache directory at the version pinned in testdata.
// -seed and -pairs choose other pairs.
package avro
