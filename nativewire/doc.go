// Package nativewire turns the native protocol's bytes into values and back.
// docs/native-protocol.md describes the layouts and what the messages mean.
//
// Requests 0 to 34 and responses 0 to 36 are byte-compatible with the Rust
// crate rivven-protocol 0.0.4; the later ones are Sluice's extensions. A tag
// and its layout never change, and new messages are appended.
//
// Byte fields of a decoded message alias the input; strings are copies. Where
// the wire has optional bytes, nil is none and differs from empty. The package
// does no I/O, and everything in it is safe for concurrent use.
package nativewire
