// Package upstream is the engine that forwards to a Kafka cluster, and presents
// that cluster as one broker. It splits each request by real leader or
// coordinator and merges the replies, so that any number of gateways can stand
// behind one TCP load balancer.
//
// What must hold:
//
//   - Nothing is sent to a broker before it has shown the one cluster's id.
//   - A request goes upstream at the version that the client chose.
//   - No reply names a real broker or its address. Errors that do are logged.
//   - A Produce is forwarded at most once, and a partition's batches never
//     overtake one that failed.
//   - A fetch tells where a log ends only if the leader has said so since the fetch came.
//   - A broker that throttles one client holds up no other.
//   - A broker that cannot be reached shows as an error that clients retry.
//   - Fetched records stay in the broker's socket until a client is waiting for
//     them and Options.FetchMemory has room.
//   - A record is acquired for a share group only while a client waits for one, and
//     is then delivered or released.
//
// Produces and share sessions have connections of their own. Every other
// request borrows a connection from its broker's pool, and has it to itself.
package upstream
