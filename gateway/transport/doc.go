// Package transport moves length-prefixed frames between sockets and handlers,
// in order and in bounded memory. It knows neither protocol.
//
// A connection starts on a gnet event loop, where a request costs no goroutine.
// gnet can neither stop reading a socket nor wait for one to drain, so the
// first time that a connection needs either, or sendfile, it is detached: its
// descriptor is duplicated, gnet closes the original, and goroutines serve it
// from then on through the same code. Replies never pass through gnet, whose
// write buffer has no bound. A TLS connection is served by goroutines throughout.
//
// Each frame becomes an Exchange, which waits in the connection's inbox, is
// served, and is answered in its turn. Pipelined frames are served without
// waiting for the pipelined ones before them; any other has the connection to
// itself until its reply is written. Nothing blocks an event loop, and no frame
// is served on the goroutine that gave the reply before it.
package transport
