// Package faults tests the faults that a server injects on request: that each kind drives the
// retry path of franz-go and of the SDK on both engines, and how they are managed. Package
// clients does the same for the Java client and librdkafka.
package faults
